#pragma once

#include <opencv2/core/mat.hpp>
#include <optional>
#include <vector>

#include "polyrope/pictures.h"
#include "polyrope/types.h"

namespace polyrope {

/// An image cut up for a vision encoder that reads squares of one size, as in SmolVLM and Idefics3.
struct Tiles {
  /// The tiles, row by row. There are none if the overview is all that the model reads.
  std::vector<std::vector<cv::Mat>> rows;
  /// The whole image, squeezed into one tile. transformers calls it the global image.
  cv::Mat overview;
};

/// Stretches an image over whole tiles and cuts it. `max_pixels` shortens its long side, a tile at a time,
/// until the tiles and the overview fit in that many pixels or only the overview is left.
Tiles cut_tiles(const cv::Mat& image, const PictureSettings& settings, std::optional<Index> max_pixels = {});

/// The tiles across and down that cut_tiles() gives for an image of this size, without the overview.
cv::Size tile_counts(cv::Size original, const PictureSettings& settings,
                     std::optional<Index> max_pixels = {});

}  // namespace polyrope
