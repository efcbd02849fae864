#include <algorithm>
#include <cmath>

#include "base/require.h"
#include "polyrope/patches.h"

// Floating-point operations here are in the order of transformers' processors, because their rounding decides
// the ties. std::nearbyint() rounds ties to even, as Python's round() does.

namespace polyrope {
namespace {

/// The processors' own bound on the long side over the short one.
constexpr double kMaxAspectRatio = 200;

/// `size`, scaled up by `rule` if a side is shorter than `unit`.
cv::Size2d enlarged(cv::Size2d size, double unit, ThinImages rule) {
  if (rule == ThinImages::kEnlargeTruncate && std::min(size.width, size.height) < unit) {
    const double scale = unit / std::min(size.width, size.height);
    size = {std::trunc(size.width * scale), std::trunc(size.height * scale)};
  } else if (rule == ThinImages::kEnlargeRound) {
    if (size.height < unit) size = {std::nearbyint(size.width * unit / size.height), unit};
    if (size.width < unit) size = {unit, std::nearbyint(size.height * unit / size.width)};
  }
  return size;
}

/// transformers' smart_resize(), with `limits` on the area of `frames` frames together.
cv::Size smart_resize(cv::Size original, double frames, PixelLimits limits, ThinImages thin,
                      const PictureSettings& settings) {
  require(settings.sizing != Sizing::kTiles,
          "this model cuts an image into tiles, so the image has no single size or grid of tokens");
  require(settings.sizing == Sizing::kArea,
          "polyrope lacks this model's rule for sizing images, so give their grids");
  require(!original.empty(), "the image is {}x{}, but its sides must be positive", original.width,
          original.height);
  const double unit = settings.patch * settings.merge;
  const auto [width, height] = enlarged(original, unit, thin);
  require(std::max(width, height) / std::min(width, height) <= kMaxAspectRatio,
          "the image is {}x{}, but the limit on its sides' ratio is {}", original.width, original.height,
          kMaxAspectRatio);

  double columns = std::nearbyint(width / unit), rows = std::nearbyint(height / unit);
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

/// The last frame is repeated to fill its step.
Index steps_of(Index frames, const PictureSettings& settings) {
  require(frames > 0, "a video has {} frames, but needs at least one", frames);
  return (frames - 1) / settings.temporal_patch + 1;
}

}  // namespace

cv::Size image_size(cv::Size original, const PictureSettings& settings) {
  settings.validate();
  return smart_resize(original, 1, settings.image_pixels, settings.thin_images, settings);
}

cv::Size frame_size(cv::Size original, Index frames, const PictureSettings& settings) {
  settings.validate();
  const double with_repeats = static_cast<double>(steps_of(frames, settings)) * settings.temporal_patch;
  return settings.video_pixels_total
             ? smart_resize(original, with_repeats, settings.video_pixels, ThinImages::kEnlargeTruncate,
                            settings)
             : smart_resize(original, 1, settings.video_pixels, settings.thin_images, settings);
}

Grid grid_of(cv::Size size, const PictureSettings& settings, Index frames) {
  settings.validate();
  if (settings.sizing == Sizing::kTiles && size == cv::Size(settings.tile, settings.tile)) {
    // The patch embedding is a convolution without padding, so it drops the pixels past the last whole patch.
    size = size / settings.patch * settings.patch;
  }
  const int unit = settings.patch * settings.merge;
  require(!size.empty() && size.width % unit == 0 && size.height % unit == 0,
          "the image is {}x{}, but its sides must be positive multiples of {}", size.width, size.height,
          unit);
  return {.rows = size.height / unit, .columns = size.width / unit, .steps = steps_of(frames, settings)};
}

}  // namespace polyrope
