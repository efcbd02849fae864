#pragma once

#include <span>

#include "kernels/rows.h"

namespace polyrope::kernels {

/// Consecutive pairs of a rotary table that vector loads can reach: pair `pair + i` joins the channels
/// (first + i, second + i) or, if adjacent, (first + 2i, first + 2i + 1).
struct Strand {
  Index pair = 0;
  Index first = 0;
  Index second = 0;
  Index count = 1;
  bool adjacent = false;
};

struct Turn {
  std::span<const Strand> strands;
  /// One value a pair, for the first row.
  const float* cos = nullptr;
  const float* sin = nullptr;
  /// From one row's angles to the next's. 0: all rows turn alike.
  Index stride = 0;
  float cos_factor = 1;
  float sin_factor = 1;
};

/// Turns the pairs of each row in place, in f32 arithmetic. Other channels are not written.
void turn(Rows x, const Turn& by);

/// to = factors x from, turned, in one pass. `to` is f32.
void copy_turned(ConstRows from, Rows to, const Turn& by, RowFactors factors = {});

/// cos and sin of `count` angles, times `gain`. They are computed in double to within 1e-10 (plus 2e-16 of
/// the angle) and rounded once.
void cos_sin(const double* angles, Index count, double gain, float* cos, float* sin);

}  // namespace polyrope::kernels
