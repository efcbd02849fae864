#pragma once

#include <optional>
#include <vector>

#include "polyrope/types.h"

namespace polyrope::layout {

/// Where something is painted, as in CSS's stacking contexts.
struct Stacked {
  /// An earlier entry, with which this one is painted as a unit: over it, and under whatever is over it.
  std::optional<Index> context;
  /// Within a context: by phase, then by order, then as they are listed.
  int phase = 0;
  double order = 0;
};

/// The indices of the entries, from the bottom to the top.
std::vector<Index> paint_sequence(const std::vector<Stacked>& entries);

}  // namespace polyrope::layout
