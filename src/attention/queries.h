#pragma once

#include <optional>
#include <utility>

#include "attention/mask_rows.h"
#include "attention/neighbourhood.h"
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

/// What one sequence's queries need to know of its keys.
struct KeySide {
  /// The tokens are all of the sequence's slots.
  Shape shape;
  const Mask& mask;
  std::span<const float> bias;
  KeyCoordinates coordinates;
  kernels::Precision precision;
};

/// The query side of one sequence's attention, checked and ready for the tile loop.
struct Queries {
  /// `angles` has q's tokens from `first_angle` on. The tensors have passed require_shapes().
  Queries(ConstView q, const Angles& angles, Index first_angle, const KeySide& keys, const Results& results,
          const AttendOptions& options, std::pmr::memory_resource* memory);

  /// The query heads that read one key head.
  Span group_of(Index key_head) const { return {key_head * group_size, (key_head + 1) * group_size}; }
  bool reads_coordinates() const {
    return !mask.reach().empty() || (alibi && alibi->distance == Alibi::kCoordinates);
  }
  /// Whether a score depends on how many slots lie between its query and its key.
  bool reads_slot_distances() const { return relative || (alibi && alibi->distance == Alibi::kSlots); }
  /// Makes all heads one group, for blocks that cover all key heads.
  void join_groups() { group_size *= std::exchange(key_heads, 1); }

  const double* coordinates_of_query(Index query) const {
    return rotator.angles().coordinates().row(first_angle + query).data();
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
  /// Empty, or one for each slot, and for each query head.
  std::span<const float> key_bias;
  std::span<const float> sinks;
  KeyCoordinates key_coordinates;
  /// Set if the mask has a reach.
  std::optional<Neighbourhood> neighbourhood;
  /// Angles of the distances that cached keys have moved.
  std::optional<Rotator> shifts;
};

/// The angles that rotate q, whose last rows are its tokens: query_angles if given, and else the keys'.
const Angles& angles_of_queries(const Qkv& in, const Angles& key_angles, const AttendOptions& options);

kernels::Precision precision_of(const Qkv& in, const AttendOptions& options);

/// The side of one sequence's `slots` keys in a cache. The sequence's own mask and bias, where it has them,
/// take the place of the call's. Throws if `in` has several queries and no mask is stated.
KeySide cached_key_side(const Qkv& in, Index slots, const KeyCoordinates& coordinates, const Mask* own_mask,
                        std::span<const float> own_bias, const AttendOptions& options);

/// Checks all that a call's tensors must agree on, with each other and with the options.
void require_shapes(const Qkv& in, View out, const AttendOptions& options);
/// The part of that which does not concern `out`.
void require_inputs(const Qkv& in, const AttendOptions& options);

}  // namespace polyrope
