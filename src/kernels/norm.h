#pragma once

#include <span>

#include "kernels/rows.h"

namespace polyrope::kernels {

/// An RMS norm of each f32 row or, with a bias, a layer norm. `out` may be `x`.
void normalize(ConstRows x, std::span<const float> weight, std::span<const float> bias, float epsilon,
               Rows out);

}  // namespace polyrope::kernels
