#pragma once

#include <fmt/core.h>

#include <utility>

#include "polyrope/error.h"

namespace polyrope {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

/// Throws Error unless `condition` holds. The message is formatted only then.
template <class... Args>
void require(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) fail(message, std::forward<Args>(args)...);
}

}  // namespace polyrope
