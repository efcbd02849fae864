#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace polyrope::vlm {

/// Passes a growing text on, up to the first stop string that it completes.
class StopStrings {
 public:
  explicit StopStrings(std::vector<std::string> stops);

  /// Returns what is now known to come before any stop string. An ending that may begin one is held back.
  std::string push(std::string_view text);
  /// What was held back, once no more text will come.
  std::string finish() { return std::exchange(held_, ""); }
  /// Empty until one is found.
  const std::string& found() const { return found_; }

 private:
  std::vector<std::string> stops_;
  std::string held_;
  std::string found_;
};

}  // namespace polyrope::vlm
