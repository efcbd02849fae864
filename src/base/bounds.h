#pragma once

#include <cmath>
#include <string_view>

#include "base/require.h"

namespace polyrope {

inline void require_positive(std::string_view field, double value) {
  require(std::isfinite(value) && value > 0, "{} is {}, but must be finite and positive", field, value);
}

inline void require_within(std::string_view field, double value, double low, double high) {
  require(value >= low && value <= high, "{} is {}, but must be from {} to {}", field, value, low, high);
}

}  // namespace polyrope
