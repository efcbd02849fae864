#include "polyrope/patches.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <opencv2/core.hpp>
#include <vector>

#include "base/huge_pages.h"
#include "base/require.h"

namespace polyrope {
namespace {

/// The models' own bound on the long side over the short one.
constexpr double kMaxAspectRatio = 200;
constexpr int kColours = 3;

/// The limits bound the area of `frames` frames together. The order of each operation decides the ties.
cv::Size fit_area(cv::Size original, double frames, PixelLimits limits, const PictureSettings& settings) {
  settings.validate();
  require(settings.sizing == Sizing::kArea,
          "this model does not size pictures by their area, so give their grids or use cut_patches()");
  const double width = original.width, height = original.height;
  require(!original.empty() && std::max(width, height) / std::min(width, height) <= kMaxAspectRatio,
          "the picture is {}x{}, but its sides must be positive, and the limit on their ratio is {}", width,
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
          "the picture would become {}x{}, past the limit of {} pixels", size.width, size.height,
          ReadImageOptions{}.max_pixels);
  return size;
}

cv::Size common_size(std::span<const cv::Mat> frames) {
  require(!frames.empty(), "a video needs at least one frame");
  for (const cv::Mat& frame : frames) {
    require(frame.cols == frames[0].cols && frame.rows == frames[0].rows,
            "frame {} is {}x{}, but the first is {}x{}", &frame - frames.data(), frame.cols, frame.rows,
            frames[0].cols, frames[0].rows);
  }
  return {frames[0].cols, frames[0].rows};
}

/// The normalised value of each level of red, green and blue.
using Levels = std::array<std::array<float, 256>, kColours>;

Levels normalised_levels(const PictureSettings& settings) {
  Levels levels{};
  for (int colour = 0; colour < kColours; ++colour) {
    for (int level = 0; level < 256; ++level) {
      levels[colour][level] = (level / 255.0 - settings.mean[colour]) / settings.std[colour];
    }
  }
  return levels;
}

/// Writes one row of Patches::values. A frame that fills several slots of the step is normalised once.
void cut_patch(std::span<const cv::Mat> step, cv::Point corner, const PictureSettings& settings,
               const Levels& levels, float* out) {
  const Index side = settings.patch, area = side * side, plane = settings.temporal_patch * area;
  float* red = out;
  for (const cv::Mat& frame : step) {
    for (int y = 0; y < side; ++y, red += side) {
      const auto* bgr = frame.ptr<cv::Vec3b>(corner.y + y, corner.x);
      for (Index x = 0; x < side; ++x) {
        red[x] = levels[0][bgr[x][2]];
        red[plane + x] = levels[1][bgr[x][1]];
        red[2 * plane + x] = levels[2][bgr[x][0]];
      }
    }
  }
  for (; red < out + plane; red += area) {
    for (int colour = 0; colour < kColours; ++colour) {
      std::copy_n(red + colour * plane - area, area, red + colour * plane);
    }
  }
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
          "the picture is {}x{}, but its sides must be positive multiples of {}", size.width, size.height,
          unit);
  require(frames > 0, "a video has {} frames, but needs at least one", frames);
  return {.rows = size.height / unit,
          .columns = size.width / unit,
          .steps = (frames - 1) / settings.temporal_patch + 1};
}

Patches cut_patches(std::span<const cv::Mat> frames, const PictureSettings& settings) {
  Patches patches{.size = common_size(frames)};
  patches.grid = grid_of(patches.size, settings, std::ssize(frames));
  std::vector<cv::Mat> bgr(frames.size());
  std::ranges::transform(frames, bgr.begin(), to_bgr);

  const Grid& grid = patches.grid;
  const int side = settings.patch, merge = settings.merge;
  const Levels levels = normalised_levels(settings);
  patches.values.resize(grid.tokens() * merge * merge, kColours * settings.temporal_patch * side * side);
  prefer_huge_pages(patches.values.data(), patches.values.size());
  cv::parallel_for_(cv::Range(0, grid.steps * grid.rows), [&](const cv::Range& token_rows) {
    for (Index token = token_rows.start * grid.columns; token < token_rows.end * grid.columns; ++token) {
      const auto rest = std::span(bgr).subspan(token / (grid.rows * grid.columns) * settings.temporal_patch);
      const auto step = rest.first(std::min<Index>(std::ssize(rest), settings.temporal_patch));
      const cv::Point cell(token % grid.columns, token / grid.columns % grid.rows);
      for (int part = 0; part < merge * merge; ++part) {
        const cv::Point corner = (cell * merge + cv::Point(part % merge, part / merge)) * side;
        cut_patch(step, corner, settings, levels, &patches.values(token * merge * merge + part, 0));
      }
    }
  });
  return patches;
}

Patches to_patches(const cv::Mat& image, const Convention& convention) {
  const cv::Mat bgr = to_bgr(image);
  const cv::Mat resized = resample(bgr, image_size(bgr.size(), convention.pictures));
  return cut_patches({&resized, 1}, convention.pictures);
}

Patches to_patches(std::span<const cv::Mat> frames, const Convention& convention) {
  const cv::Size size = frame_size(common_size(frames), std::ssize(frames), convention.pictures);
  std::vector<cv::Mat> resized;
  resized.reserve(frames.size());
  for (const cv::Mat& frame : frames) resized.push_back(resample(frame, size));
  return cut_patches(resized, convention.pictures);
}

}  // namespace polyrope
