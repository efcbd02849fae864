#pragma once

#include <opencv2/core/mat.hpp>
#include <span>

#include "polyrope/convention.h"
#include "polyrope/image.h"
#include "polyrope/segment.h"
#include "polyrope/view.h"

namespace polyrope {

/// An image or a video as a vision encoder reads it.
struct Patches {
  /// The tokens, after merging. Give it to image() or video().
  Grid grid;
  /// The pixels of one frame or tile, after resizing.
  cv::Size size;
  /// Normalised pixels (transformers' pixel_values), one row a patch. Rows go by step and token, and within a
  /// token row by row. Columns go by colour (red, green, blue), frame of the step, pixel row and pixel
  /// column.
  TokenMatrix<float> values;
  /// The tiles across and down, if the model cuts images into tiles (see tiles.h). `values` then holds each
  /// tile in reading order and the overview last, and `grid` is their grids stacked one below the other.
  cv::Size tiles;
};

/// Resizes, normalises and cuts any image that to_bgr() takes. The image fills every frame of one step.
Patches to_patches(const cv::Mat& image, const Convention& convention);
/// The same for a video's frames, all of one size, under the video limits. The last frame fills up its step.
/// A model that cuts images into tiles gets each frame as one tile.
Patches to_patches(std::span<const cv::Mat> frames, const Convention& convention);

// The steps of to_patches(), for callers who stream frames or size images by another rule.

/// The size that the model gives an image: about the same shape, in whole tokens, within its pixel limits.
/// This is transformers' smart_resize(). A model that cuts images into tiles needs cut_tiles() instead.
cv::Size image_size(cv::Size original, const PictureSettings& settings);
/// The same for each frame of a video of `frames` frames.
cv::Size frame_size(cv::Size original, Index frames, const PictureSettings& settings);
/// The tokens of frames that have their final size: whole tokens, or one tile.
Grid grid_of(cv::Size size, const PictureSettings& settings, Index frames = 1);
/// Normalises and cuts frames that have their final size.
Patches cut_patches(std::span<const cv::Mat> frames, const PictureSettings& settings);

}  // namespace polyrope
