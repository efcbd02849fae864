#pragma once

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
      by_all = clamp(visible.certain, by_all);
    }
  }

  bool all_see(Span slots) const { return clamp(slots, by_all) == slots; }
  /// The shortest part of `slots` that holds all that any query sees there.
  Span within(Span slots) const { return hull(clamp(sinks, slots), clamp(recent, slots)); }

  Span sinks;
  Span recent;
  Span by_all{0, std::numeric_limits<Index>::max()};
};

}  // namespace polyrope
