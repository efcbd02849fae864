#pragma once

#include <optional>

#include "attention/mask_rows.h"
#include "kernels/gemm/choice.h"
#include "polyrope/attention.h"
#include "rotary/rotator.h"

namespace polyrope {

/// Where results go.
struct Results {
  View out;
  /// For the first token's first head, or null. Tokens are `log_sum_exp_stride` apart.
  float* log_sum_exp = nullptr;
  Index log_sum_exp_stride = out.heads();

  Results part(Span tokens, Span heads) const;
};

inline Results results_of(View out, std::span<float> log_sum_exp) {
  return {out, log_sum_exp.empty() ? nullptr : log_sum_exp.data()};
}

/// The query side of one sequence's attention, checked and ready for the tile loop.
struct Queries {
  /// `key_angles` covers in.k, whose tokens are the last of `keys` slots. `in` has passed require_shapes().
  Queries(const Qkv& in, const Angles& key_angles, Index keys, const Results& results,
          const AttendOptions& options, std::pmr::memory_resource* memory);

  /// The query heads that read one key head.
  Span group_of(Index key_head) const { return {key_head * group_size, (key_head + 1) * group_size}; }

  const double* coordinates_of_query(Index query) const {
    return rotator.angles().coordinates().row(first_angle + query).data();
  }
  const double* coordinates_of_key(Index slot) const {
    const Index axes = new_keys.cols();
    return slot < cached_keys ? cached_coordinates + slot * axes
                              : new_keys.data() + (slot - cached_keys) * axes;
  }

  ConstView q;
  Results results;
  Index key_heads;
  Index group_size;
  MaskRows mask;
  Rotator rotator;
  /// The row of the angles for the first query.
  Index first_angle;
  double scale;
  /// 0: none.
  double soft_cap;
  kernels::Precision precision;
  const std::optional<Alibi>& alibi;
  const std::optional<RelativePositions>& relative;
  /// The keys' coordinates: those of the slots before this call's, which a cache sets, and this call's.
  Index cached_keys;
  const double* cached_coordinates = nullptr;
  CoordinatesView new_keys;
  /// Angles of the distances that cached keys have moved.
  std::optional<Rotator> shifts;
};

/// Checks all that a call's tensors must agree on, with each other and with the options.
void require_shapes(const Qkv& in, View out, const AttendOptions& options);

}  // namespace polyrope
