#pragma once

#include <opencv2/core/mat.hpp>
#include <span>

#include "polyrope/convention.h"
#include "polyrope/image.h"
#include "polyrope/segment.h"
#include "polyrope/view.h"

namespace polyrope {

/// A picture or a video as a vision tower reads it.
struct Patches {
  /// The tokens, after merging. Give it to image() or video().
  Grid grid;
  /// The pixels of one frame, after resizing.
  cv::Size size;
  /// Normalised pixels, one row a patch. Rows go by step and token, and within a token row by row. Columns go
  /// by colour (red, green, blue), frame of the step, pixel row and pixel column.
  TokenMatrix<float> values;
};

/// Resizes, normalises and cuts any picture that to_bgr() takes. It fills every frame of one step.
Patches to_patches(const cv::Mat& image, const Convention& convention);
/// The same for a video's frames, all of one size, under the video limits. The last frame fills up its step.
Patches to_patches(std::span<const cv::Mat> frames, const Convention& convention);

// The steps of to_patches(), for callers who stream frames or size pictures by another rule.

/// The size that the model gives a picture: about the same shape, in whole tokens, within its pixel limits.
cv::Size image_size(cv::Size original, const PictureSettings& settings);
/// The same for each frame of a video of `frames` frames.
cv::Size frame_size(cv::Size original, Index frames, const PictureSettings& settings);
/// The tokens of frames whose sides are whole tokens.
Grid grid_of(cv::Size size, const PictureSettings& settings, Index frames = 1);
/// Normalises and cuts frames that have their final size.
Patches cut_patches(std::span<const cv::Mat> frames, const PictureSettings& settings);

}  // namespace polyrope
