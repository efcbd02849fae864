#include "polyrope/mask.h"

#include <algorithm>
#include <utility>

#include "base/require.h"
#include "coordinates/draft_tree.h"

namespace polyrope {

Mask Mask::none() {
  Mask mask;
  mask.stated_ = true;
  return mask;
}

Mask Mask::causal() {
  Mask mask = none();
  mask.causal_ = true;
  return mask;
}

Mask Mask::sliding(Window window) {
  require(window.recent > 0 && window.sinks >= 0,
          "a sliding window has {} recent slots and {} sinks, but needs at least 1 and 0", window.recent,
          window.sinks);
  Mask mask = causal();
  mask.window_ = window;
  return mask;
}

Mask Mask::dense(std::span<const std::uint8_t> seen) {
  Mask mask = none();
  mask.dense_ = true;
  mask.seen_ = seen;
  return mask;
}

Mask Mask::with_bidirectional(std::vector<Span> spans) const {
  require(!dense_, "a dense mask takes no bidirectional spans: set their bytes instead");
  Index earliest = 0;
  for (const Span span : spans) {
    require(earliest <= span.begin && span.begin <= span.end,
            "the bidirectional span [{}, {}) must run forwards, from slot {} or later", span.begin, span.end,
            earliest);
    earliest = span.end;
  }
  Mask mask = *this;
  mask.stated_ = true;
  mask.bidirectional_ = std::move(spans);
  return mask;
}

Mask Mask::with_segments(std::vector<Index> boundaries) const {
  require(!boundaries.empty() && boundaries.front() == 0, "the boundaries of segments must begin with 0");
  if (const auto fall = std::is_sorted_until(boundaries.begin(), boundaries.end());
      fall != boundaries.end()) {
    fail("the boundaries of segments must rise, but {} follows {}", *fall, *(fall - 1));
  }
  Mask mask = *this;
  mask.stated_ = true;
  mask.boundaries_ = std::move(boundaries);
  return mask;
}

Mask Mask::with_tree(std::span<const Index> parents) const {
  require(!dense_, "a dense mask takes no tree: set its bytes instead");
  Mask mask = *this;
  mask.stated_ = true;
  mask.tree_ = std::make_shared<DraftTree>(parents);
  return mask;
}

Mask Mask::with_reach(std::vector<double> distances) const {
  require(!distances.empty(), "a reach needs a distance for each axis");
  for (const double distance : distances)
    require(distance >= 0, "a reach is {}, but must be 0 or more, or infinity for no limit", distance);
  Mask mask = *this;
  mask.stated_ = true;
  mask.reach_ = std::move(distances);
  return mask;
}

}  // namespace polyrope
