#include <algorithm>
#include <cmath>

#include "base/require.h"
#include "polyrope/patches.h"

namespace polyrope {
namespace {

/// The models' own bound on the long side over the short one.
constexpr double kMaxAspectRatio = 200;

/// transformers' smart_resize(), with `limits` on the area of `frames` frames together. The operations are in
/// its order, because their rounding decides the ties.
cv::Size fit_area(cv::Size original, double frames, PixelLimits limits, const PictureSettings& settings) {
  settings.validate();
  require(settings.sizing != Sizing::kTiles,
          "this model cuts an image into tiles, so the image has no single size or grid of tokens");
  require(settings.sizing == Sizing::kArea,
          "polyrope lacks this model's rule for sizing images, so give their grids");
  const double width = original.width, height = original.height;
  require(!original.empty() && std::max(width, height) / std::min(width, height) <= kMaxAspectRatio,
          "the image is {}x{}, but its sides must be positive, and the limit on their ratio is {}", width,
          height, kMaxAspectRatio);

  const double unit = settings.patch * settings.merge;
  double columns = std::nearbyint(width / unit), rows = std::nearbyint(height / unit);  // ties go to even
  const double area = frames * columns * rows * unit * unit;
  if (area > limits.max) {
    const double shrink = std::sqrt(frames * height * width / limits.max);
    columns = std::floor(width / shrink / unit);
    rows = std::floor(height / shrink / unit);
  } else if (area < limits.min) {
    const double grow = std::sqrt(limits.min / (frames * height * width));
    columns = std::ceil(width * grow / unit);
    rows = std::ceil(height * grow / unit);
  }
  const cv::Size2d size(std::max(columns, 1.0) * unit, std::max(rows, 1.0) * unit);
  require(size.area() <= ReadImageOptions{}.max_pixels,
          "the image would become {}x{}, past the limit of {} pixels", size.width, size.height,
          ReadImageOptions{}.max_pixels);
  return size;
}

}  // namespace

cv::Size image_size(cv::Size original, const PictureSettings& settings) {
  return fit_area(original, 1, settings.image_pixels, settings);
}

cv::Size frame_size(cv::Size original, Index frames, const PictureSettings& settings) {
  require(frames > 0, "a video has {} frames, but needs at least one", frames);
  return fit_area(original, settings.video_pixels_total ? frames : 1, settings.video_pixels, settings);
}

Grid grid_of(cv::Size size, const PictureSettings& settings, Index frames) {
  settings.validate();
  const int unit = settings.patch * settings.merge;
  require(!size.empty() && size.width % unit == 0 && size.height % unit == 0,
          "the image is {}x{}, but its sides must be positive multiples of {}", size.width, size.height,
          unit);
  require(frames > 0, "a video has {} frames, but needs at least one", frames);
  return {.rows = size.height / unit,
          .columns = size.width / unit,
          .steps = (frames - 1) / settings.temporal_patch + 1};
}

}  // namespace polyrope
