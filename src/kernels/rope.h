#pragma once

#include <span>

#include "kernels/norm.h"
#include "kernels/rows.h"

namespace polyrope::kernels {

/// Consecutive pairs of a rotary table that vector loads can reach: pair `pair + i` joins the channels
/// (first + i, second + i) or, if adjacent, (first + 2i, first + 2i + 1).
struct PairRun {
  Index pair = 0;
  Index first = 0;
  Index second = 0;
  Index count = 1;
  bool adjacent = false;
};

/// Which channels of some rows rotate, and by which angles. The default rotates nothing.
struct RotationArgs {
  std::span<const PairRun> pair_runs;
  /// One value a pair, for the first row.
  const float* cos = nullptr;
  const float* sin = nullptr;
  /// From one row's angles to the next row's. 0: all rows rotate alike.
  Index stride = 0;
  float cos_factor = 1;
  float sin_factor = 1;
  /// If set, copy_rotated() normalizes each row first.
  const NormArgs* norm = nullptr;

  /// The rotation of the rows from `row` on.
  RotationArgs from_row(Index row) const {
    return {pair_runs, cos + row * stride, sin + row * stride, stride, cos_factor, sin_factor, norm};
  }
};

/// Rotates the pairs of each row in place, in f32 arithmetic. Other channels are not written.
void rotate(Rows x, const RotationArgs& by);

/// to = factors x from, rotated, in one pass. `to` is f32.
void copy_rotated(ConstRows from, Rows to, const RotationArgs& by, RowFactors factors = {});

/// cos and sin of `count` angles, times `gain`. They are computed in double to within 1e-10 (plus 2e-16 of
/// the angle) and rounded once.
void cos_sin(const double* angles, Index count, double gain, float* cos, float* sin);

}  // namespace polyrope::kernels
