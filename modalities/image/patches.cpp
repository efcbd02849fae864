#include "polyrope/patches.h"

#include <algorithm>
#include <array>
#include <opencv2/core.hpp>
#include <vector>

#include "base/huge_pages.h"
#include "base/require.h"
#include "polyrope/tiles.h"

namespace polyrope {
namespace {

constexpr int kColours = 3;

void require_one_size(std::span<const cv::Mat> frames) {
  require(!frames.empty(), "a video needs at least one frame");
  for (const cv::Mat& frame : frames) {
    require(frame.cols == frames[0].cols && frame.rows == frames[0].rows,
            "frame {} is {}x{}, but the first is {}x{}", &frame - frames.data(), frame.cols, frame.rows,
            frames[0].cols, frames[0].rows);
  }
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

/// Each tile is a step of its own, and the steps then become rows of one grid.
Patches tiles_to_patches(const Tiles& tiles, const PictureSettings& settings) {
  std::vector<cv::Mat> frames;
  const auto add_step = [&](const cv::Mat& tile) {
    frames.insert(frames.end(), settings.temporal_patch, tile);
  };
  for (const std::vector<cv::Mat>& row : tiles.rows) std::ranges::for_each(row, add_step);
  add_step(tiles.overview);

  Patches patches = cut_patches(frames, settings);
  patches.grid = {.rows = patches.grid.steps * patches.grid.rows, .columns = patches.grid.columns};
  if (!tiles.rows.empty()) patches.tiles = cv::Size(tiles.rows[0].size(), tiles.rows.size());
  return patches;
}

cv::Mat resized_frame(const cv::Mat& frame, Index frames, PictureSettings settings) {
  if (settings.sizing != Sizing::kTiles) return resample(frame, frame_size(frame.size(), frames, settings));
  settings.split_into_tiles = false;
  return cut_tiles(frame, settings).overview;
}

}  // namespace

Patches cut_patches(std::span<const cv::Mat> frames, const PictureSettings& settings) {
  require_one_size(frames);
  Patches patches{.size = {frames[0].cols, frames[0].rows}};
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
  const PictureSettings& settings = convention.pictures;
  if (settings.sizing == Sizing::kTiles) return tiles_to_patches(cut_tiles(image, settings), settings);
  const cv::Mat bgr = to_bgr(image);
  const cv::Mat resized = resample(bgr, image_size(bgr.size(), settings));
  return cut_patches({&resized, 1}, settings);
}

Patches to_patches(std::span<const cv::Mat> frames, const Convention& convention) {
  require_one_size(frames);
  std::vector<cv::Mat> resized;
  resized.reserve(frames.size());
  for (const cv::Mat& frame : frames) {
    resized.push_back(resized_frame(to_bgr(frame), std::ssize(frames), convention.pictures));
  }
  return cut_patches(resized, convention.pictures);
}

}  // namespace polyrope
