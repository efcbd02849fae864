#pragma once

#include <string>
#include <string_view>

namespace polyrope {

/// ASCII letters alone, whatever the locale.
inline std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c += 'A' <= c && c <= 'Z' ? 'a' - 'A' : 0;
  return result;
}

}  // namespace polyrope
