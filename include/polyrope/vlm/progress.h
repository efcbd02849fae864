#pragma once

#include <functional>
#include <string_view>

#include "polyrope/types.h"

namespace polyrope::vlm {

/// Told, from time to time, how far a long step has come. The last call for a step has done == total.
using Progress = std::function<void(std::string_view step, Index done, Index total)>;

}  // namespace polyrope::vlm
