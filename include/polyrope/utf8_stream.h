#pragma once

#include <string>
#include <string_view>

namespace polyrope {

/// Turns the bytes of successive tokens into pieces of valid UTF-8, holding back an unfinished character.
/// Bytes that can form none become U+FFFD.
class Utf8Stream {
 public:
  std::string push(std::string_view bytes);
  /// Ends the text: U+FFFD if a character was left unfinished.
  std::string finish();

 private:
  std::string unfinished_;
};

}  // namespace polyrope
