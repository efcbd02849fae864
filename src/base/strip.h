#pragma once

#include <algorithm>
#include <string_view>

namespace polyrope {

/// Without any of `characters` at either end, as Python's str.strip() gives it.
inline std::string_view stripped(std::string_view text, std::string_view characters = " \t\r\n") {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  return text.substr(0, text.find_last_not_of(characters) + 1);
}

/// Without the byte-order mark that some editors put before UTF-8.
inline std::string_view without_bom(std::string_view text) {
  constexpr std::string_view kBom = "\uFEFF";
  return text.substr(text.starts_with(kBom) ? kBom.size() : 0);
}

}  // namespace polyrope
