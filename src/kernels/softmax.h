#pragma once

#include <limits>

#include "kernels/rows.h"

namespace polyrope::kernels {

/// A softmax in base 2 that takes its scores block by block. For each row, `sums` and `weighted` hold the
/// totals of w and of w x value so far, where w = 2^(score - reference).
struct RunningSoftmax {
  /// A reference before any score: finite, so that a masked score minus it is still -infinity.
  static constexpr float kNoReference = std::numeric_limits<float>::lowest();

  float* references = nullptr;
  float* sums = nullptr;
  /// f32, a whole number of column groups wide.
  Rows weighted;
  /// Whether f32 weights need be no finer than bf16 ones.
  bool coarse = false;

  RunningSoftmax rows(Span span) const {
    return {references + span.begin, sums + span.begin, weighted.rows(span), coarse};
  }
};

/// Turns f32 scores into weights, which may take their place, and adds them to the sums. Where a row's
/// reference has to rise, its totals are rescaled. The caller then adds weights x values to `weighted`.
/// The width is a multiple of 16, or of 32 for bf16 weights. Relative error: 2e-7, or 1e-4 if coarse or
/// before rounding to bf16.
void update_softmax(ConstRows scores, Rows weights, const RunningSoftmax& softmax);

}  // namespace polyrope::kernels
