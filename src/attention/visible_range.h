#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>

#include "attention/mask_rows.h"
#include "base/arithmetic.h"

namespace polyrope {

/// The slots that any of some queries sees, as two intervals, and the slots that all of them see.
struct VisibleRange {
  explicit VisibleRange(std::span<const Visible> queries) {
    for (const Visible& visible : queries) {
      sinks = hull(sinks, visible.sinks);
      recent = hull(recent, visible.recent);
      by_all = visible.seen ? Span{} : clamp(visible.recent, by_all);
    }
  }

  bool all_see(Span slots) const { return clamp(slots, by_all) == slots; }
  /// The shortest part of `slots` that holds all that any query sees there.
  Span within(Span slots) const { return hull(clamp(sinks, slots), clamp(recent, slots)); }

  Span sinks;
  Span recent;
  Span by_all{0, std::numeric_limits<Index>::max()};
};

/// Sets one query's hidden scores to -infinity. The scores stand for the slots `columns`, of which only
/// `live` hold keys.
inline void hide_unseen(float* scores, const Visible& visible, Span columns, Span live) {
  static constexpr float kUnseen = -std::numeric_limits<float>::infinity();
  const auto score = [&](Index slot) { return scores + (slot - columns.begin); };
  const Span sinks = clamp(visible.sinks, live);
  const Span recent = clamp(visible.recent, {sinks.end, live.end});
  std::fill(score(columns.begin), score(sinks.begin), kUnseen);
  std::fill(score(sinks.end), score(recent.begin), kUnseen);
  std::fill(score(recent.end), score(columns.end), kUnseen);
  if (!visible.seen) return;
  // Selected by bits, since a branch on an irregular mask is mispredicted half the time.
#pragma omp simd
  for (Index slot = recent.begin; slot < recent.end; ++slot) {
    const std::uint32_t kept = 0U - static_cast<std::uint32_t>(visible.seen[slot] != 0);
    *score(slot) = std::bit_cast<float>((std::bit_cast<std::uint32_t>(*score(slot)) & kept) |
                                        (std::bit_cast<std::uint32_t>(kUnseen) & ~kept));
  }
}

}  // namespace polyrope
