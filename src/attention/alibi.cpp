#include "attention/alibi.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "kernels/softmax.h"
#include "support/require.h"

namespace polyrope {

double alibi_slope(Index head, Index heads) {
  require(head >= 0 && head < heads, "there is no head {} among {}", head, heads);
  const auto whole = static_cast<Index>(std::bit_floor(static_cast<size_t>(heads)));
  const double rung = head < whole ? static_cast<double>(head + 1) : static_cast<double>(head - whole) + 0.5;
  return std::exp2(-8 * rung / static_cast<double>(whole));
}

TileAlibi::TileAlibi(Worker& worker, const Tile& tile)
    : tile_(tile),
      by_slot_(tile.queries->alibi->distance == Alibi::kSlots),
      axes_(by_slot_ ? 1 : tile.queries->rotator.angles().table().axes()) {
  const Queries& queries = *tile.queries;
  key_positions_ = worker.positions.reserve<float>(axes_ * (kBlockKeys + 1) + queries.group_size);
  query_position_ = key_positions_ + axes_ * kBlockKeys;
  slopes_ = query_position_ + axes_;
  const Span heads = queries.group_of(tile.key_head);
  const std::span<const float> own = queries.alibi->slopes;
  for (Index head = heads.begin; head < heads.end; ++head) {
    const double slope = own.empty() ? alibi_slope(head, queries.q.heads()) : own[head];
    slopes_[head - heads.begin] =
        static_cast<float>(slope * std::numbers::log2e / static_cast<double>(axes_));
  }
}

void TileAlibi::apply(kernels::Rows scores, Span slots) const {
  const Queries& queries = *tile_.queries;
  const double* origin = queries.coordinates_of_query(tile_.tokens.begin);
  const auto measure = [&](const double* coordinates, float* to, Index stride) {
    for (Index axis = 0; axis < axes_; ++axis)
      to[axis * stride] = static_cast<float>(coordinates[axis] - origin[axis]);
  };
  if (by_slot_) {
    const auto first = static_cast<float>(slots.begin - queries.mask.slot_of(tile_.tokens.begin));
    for (int key = 0; key < static_cast<int>(slots.size()); ++key)
      key_positions_[key] = first + static_cast<float>(key);
  } else {
    for (Index key = 0; key < slots.size(); ++key) {
      measure(queries.coordinates_of_key(slots.begin + key), key_positions_ + key, kBlockKeys);
    }
  }

  for (Index token = 0; token < tile_.tokens.size(); ++token) {
    if (by_slot_) {
      *query_position_ = static_cast<float>(token);
    } else {
      measure(queries.coordinates_of_query(tile_.tokens.begin + token), query_position_, 1);
    }
    kernels::subtract_distances(scores.rows(piece({0, scores.count}, queries.group_size, token)), slopes_,
                                query_position_,
                                {key_positions_, Type::kF32, axes_, slots.size(), kBlockKeys});
  }
}

}  // namespace polyrope
