#pragma once

#include <vector>

#include "polyrope/convention.h"
#include "polyrope/segment.h"

namespace polyrope {

/// The coordinates of the patches behind a grid of tokens, merge x merge for each, in the order that the
/// vision encoder reads them. `encoder` was loaded with Tower::kVision.
Coordinates patch_coordinates(const Convention& encoder, const Grid& grid);

/// A vision encoder's attention windows. They start at the top left of each step, and are smaller at the
/// edges.
struct Windows {
  /// The grid's tokens, window by window. The patches of a token stay together.
  std::vector<Index> order;
  /// Where the windows begin and end in that order, counted in patches, from 0 to their number (cu_seqlens).
  std::vector<Index> boundaries;
};

/// Without PictureSettings::window, each step is one window.
Windows tower_windows(const PictureSettings& settings, const Grid& grid);

}  // namespace polyrope
