#include "attention/modifiers/alibi.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "base/require.h"
#include "kernels/scores.h"

namespace polyrope {

double alibi_slope(Index head, Index heads) {
  require(head >= 0 && head < heads, "there is no head {} among {}", head, heads);
  const auto whole = static_cast<Index>(std::bit_floor(static_cast<size_t>(heads)));
  const double rung = head < whole ? static_cast<double>(head + 1) : static_cast<double>(head - whole) + 0.5;
  return std::exp2(-8 * rung / static_cast<double>(whole));
}

AlibiModifier::AlibiModifier(Worker& worker, const Tile& tile)
    : tile_(tile),
      by_slot_(tile.queries->alibi->distance == Alibi::kSlots),
      axes_(by_slot_ ? 1 : tile.queries->rotator.angles().table().axes()),
      origin_slot_(tile.queries->mask.slot_of(tile.tokens.begin)),
      origin_(tile.queries->coordinates_of_query(tile.tokens.begin)) {
  const Queries& queries = *tile.queries;
  key_positions_ =
      worker.positions.reserve<float>(axes_ * (kBlockKeys + tile.tokens.size()) + queries.group_size);
  query_positions_ = key_positions_ + axes_ * kBlockKeys;
  slopes_ = query_positions_ + axes_ * tile.tokens.size();
  for (Index token = 0; token < tile.tokens.size(); ++token) {
    measure(origin_slot_ + token, origin_ + token * axes_, query_positions_ + token * axes_, 1);
  }
  const Span heads = queries.group_of(tile.key_head);
  const std::span<const float> own = queries.alibi->slopes;
  for (Index head = heads.begin; head < heads.end; ++head) {
    const double slope = own.empty() ? alibi_slope(head, queries.q.heads()) : own[head];
    slopes_[head - heads.begin] =
        static_cast<float>(slope * std::numbers::log2e / static_cast<double>(axes_));
  }
}

void AlibiModifier::measure(Index slot, const double* coordinates, float* to, Index axis_stride) const {
  for (Index axis = 0; axis < axes_; ++axis) {
    to[axis * axis_stride] = by_slot_ ? static_cast<float>(slot - origin_slot_)
                                      : static_cast<float>(coordinates[axis] - origin_[axis]);
  }
}

void AlibiModifier::modify(kernels::Rows scores, Span slots) const {
  const Queries& queries = *tile_.queries;
  for (Index slot = slots.begin; slot < slots.end; ++slot) {
    measure(slot, by_slot_ ? nullptr : queries.key_coordinates.of(slot),
            key_positions_ + (slot - slots.begin), kBlockKeys);
  }
  kernels::subtract_distances(scores, std::span(slopes_, queries.group_size),
                              {query_positions_, Type::kF32, tile_.tokens.size(), axes_},
                              {key_positions_, Type::kF32, axes_, slots.size(), kBlockKeys});
}

}  // namespace polyrope
