#include "polyrope/tower.h"

#include <algorithm>

#include "base/require.h"
#include "coordinates/place.h"
#include "polyrope/sequence.h"

namespace polyrope {

Coordinates patch_coordinates(const Convention& encoder, const Grid& grid) {
  require(encoder.placement.image.is_tower(),
          "the convention {} is not a vision encoder's: load it with Tower::kVision", encoder.name);
  encoder.placement.validate();
  // A vision encoder ignores seconds, so any timing serves.
  const Segment segment = grid.steps == 1 ? image(grid) : video(grid, 1);
  return place({encoder.placement, encoder.axes(), 0, kDefaultTokenLimit}, segment).coordinates;
}

Windows tower_windows(const PictureSettings& settings, const Grid& grid) {
  settings.validate();
  validate_grid(grid, kDefaultTokenLimit);
  const Index side = settings.window > 0 ? settings.window / (settings.patch * settings.merge)
                                         : std::max(grid.rows, grid.columns);
  Windows windows{.boundaries = {0}};
  const auto add_window = [&](Index step, Index top, Index left) {
    for (Index row = top; row < std::min(top + side, grid.rows); ++row) {
      for (Index column = left; column < std::min(left + side, grid.columns); ++column) {
        windows.order.push_back((step * grid.rows + row) * grid.columns + column);
      }
    }
    windows.boundaries.push_back(std::ssize(windows.order) * settings.merge * settings.merge);
  };
  for (Index step = 0; step < grid.steps; ++step) {
    for (Index top = 0; top < grid.rows; top += side) {
      for (Index left = 0; left < grid.columns; left += side) add_window(step, top, left);
    }
  }
  return windows;
}

}  // namespace polyrope
