// The inner loops that change scores before the softmax. All rows are f32.
#pragma once

#include <span>

#include "kernels/rows.h"
#include "kernels/softmax.h"

namespace polyrope::kernels {

/// Turns products into scores in place, in one pass: scales them, replaces each s with cap tanh(s / cap)
/// unless `cap` is 0, and adds each column's `bias` unless that is null. The width is a multiple of 16. The
/// cap is exact to 4 units in the last place, and keeps NaN.
void adjust_scores(Rows products, ScoreScaling scaling, float cap, const float* bias);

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
