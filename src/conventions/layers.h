#pragma once

#include "polyrope/convention.h"

namespace polyrope {

/// Refuses a request for angles that names no layer, where Convention::layers_differ().
[[noreturn]] void fail_without_layer(const Convention& convention);

}  // namespace polyrope
