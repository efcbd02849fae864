// The inner loops of the score modifiers. All rows are f32.
#pragma once

#include <span>

#include "kernels/rows.h"

namespace polyrope::kernels {

/// Replaces each score s with cap tanh(s / cap), to within 4 units in the last place. NaN stays NaN.
void soft_cap(Rows scores, float cap);

/// Subtracts slope x distance from each score, as ALiBi does. `queries` has a row of coordinates for each
/// token, `keys` a row for each axis, and the distance is the sum of absolute differences. A token has a row
/// of `scores` for each of the `slopes`.
void subtract_distances(Rows scores, std::span<const float> slopes, ConstRows queries, ConstRows keys);

}  // namespace polyrope::kernels
