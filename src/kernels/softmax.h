#pragma once

#include <limits>

#include "kernels/rows.h"

namespace polyrope::kernels {

/// What turns each row of a product into scores: score = product x scales[row] + offsets[row]. Scales are
/// positive. Both arrays are followed by 16 floats that may be read. Null: all ones, and all zeros.
struct ScoreScaling {
  const float* scales = nullptr;
  const float* offsets = nullptr;

  ScoreScaling from_row(Index row) const {
    return {scales ? scales + row : nullptr, offsets ? offsets + row : nullptr};
  }
};

/// An online softmax in base 2, which takes its scores block by block. For each row, `sums` and `weighted`
/// hold the totals so far of w and of w x value, where w = 2^(score - reference). The reference trails the
/// largest score.
struct OnlineSoftmax {
  /// The reference before any score: finite, so that a masked score minus it is still -infinity.
  static constexpr float kNoReference = std::numeric_limits<float>::lowest();

  float* references = nullptr;
  float* sums = nullptr;
  /// f32, a whole number of column groups wide.
  Rows weighted;
  /// Whether f32 weights need be no finer than bf16 ones.
  bool coarse = false;

  OnlineSoftmax rows(Span span) const {
    return {references + span.begin, sums + span.begin, weighted.rows(span), coarse};
  }
};

/// Turns f32 products into weights, which may take their place, and adds the weights to the sums as they were
/// rounded. Where a row's reference has to rise, its totals are rescaled. The caller then adds weights x
/// values to `weighted`. The width is a multiple of 16, or of 32 for bf16 weights, and the products may be
/// overwritten. Relative error: 2e-7, or 1e-4 if coarse or before rounding to bf16.
void update_softmax(Rows products, ScoreScaling scaling, Rows weights, const OnlineSoftmax& softmax);

/// Turns f32 products into scores in place, for a caller that changes them before the softmax.
void scale_scores(Rows products, ScoreScaling scaling);

}  // namespace polyrope::kernels
