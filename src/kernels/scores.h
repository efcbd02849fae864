// The inner loops that change scores before the softmax. All rows are f32.
#pragma once

#include <span>

#include "kernels/rows.h"
#include "kernels/softmax.h"

namespace polyrope::kernels {

struct ScoreAdjustment {
  /// A score s becomes cap tanh(s / cap), and NaN stays NaN. 0: no cap.
  float cap = 0;
  /// The cap's relative error is 5e-7, or if coarse 1e-4.
  bool coarse = false;
  /// If set, one for each column, added last.
  const float* bias = nullptr;
};

/// Turns products into adjusted scores in place, in one pass. The width is a multiple of 16.
void adjust_scores(Rows products, ScoreScaling scaling, const ScoreAdjustment& by);

/// The coordinates along one axis of some queries and keys, and how far apart the two may be.
struct AxisReach {
  const double* queries = nullptr;
  const double* keys = nullptr;
  double reach = 0;
};

/// Sets to -infinity the scores of keys that are out of reach on any axis. A query has `group` rows.
void hide_distant(Rows scores, Index group, std::span<const AxisReach> axes);

/// Subtracts slope x distance from each score, as ALiBi does. `queries` has a row of coordinates for each
/// token, `keys` a row for each axis, and the distance is the sum of absolute differences. A token has a row
/// of `scores` for each of the `slopes`.
void subtract_distances(Rows scores, std::span<const float> slopes, ConstRows queries, ConstRows keys);

}  // namespace polyrope::kernels
