#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <string_view>

namespace polyrope {

/// "line 3, column 14", counted from 1.
inline std::string place_at(std::string_view text, std::size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return fmt::format("line {}, column {}", 1 + std::count(before.begin(), before.end(), '\n'),
                     before.size() - before.rfind('\n'));
}

}  // namespace polyrope
