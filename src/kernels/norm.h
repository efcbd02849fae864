#pragma once

#include <span>

#include "kernels/rows.h"

namespace polyrope::kernels {

/// An RMS norm or, with a bias, a layer norm.
struct NormArgs {
  std::span<const float> weight;
  std::span<const float> bias;
  float epsilon = 0;
};

/// out = factors x the norm of each row of x. `out` is f32, and may be `x`.
void normalize(ConstRows x, const NormArgs& norm, Rows out, RowFactors factors = {});

}  // namespace polyrope::kernels
