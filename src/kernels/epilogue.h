#pragma once

#include "kernels/rows.h"
#include "polyrope/activation.h"

namespace polyrope::kernels {

/// What turns the sums of a projection into its outputs.
struct Epilogue {
  /// One for each column of the sums.
  const float* bias = nullptr;
  Activation activation = Activation::kNone;
  /// Whether each output is multiplied by the sum that lies the outputs' width further on.
  bool gated = false;
  bool accumulate = false;
};

/// Both are f32, and `out` may be the first columns of `sums`. It reads up to a column group past the end of
/// the bias and of each row of sums. An activation's error is below 1e-6 max(1, |x|).
void apply_epilogue(ConstRows sums, const Epilogue& epilogue, Rows out);

}  // namespace polyrope::kernels
