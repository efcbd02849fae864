#pragma once

#include <opencv2/core/mat.hpp>
#include <optional>
#include <vector>

#include "polyrope/pictures.h"
#include "polyrope/types.h"

namespace polyrope::vlm {

/// A picture for a tower that sees squares of one size.
struct Tiles {
  /// Row by row. Empty if one tile covers the picture.
  std::vector<std::vector<cv::Mat>> rows;
  /// All of it, squeezed into one tile.
  cv::Mat overview;
};

/// Stretches a BGR picture over whole tiles and cuts it. `max_pixels` shortens its long side, a tile at a
/// time, until the tiles and the overview fit in it or one tile is left.
Tiles cut_tiles(const cv::Mat& image, const PictureSettings& settings, std::optional<Index> max_pixels);

}  // namespace polyrope::vlm
