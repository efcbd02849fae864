#include "vlm/layers/patch_groups.h"

#include <algorithm>
#include <opencv2/core.hpp>

namespace polyrope::vlm {
namespace {

/// Patches on a side of a cell. Larger cells blur the positions so much that SmolVLM stops reading.
constexpr int kCellSide = 2;

/// The columns and rows of patches that the one at `patch` may be merged with.
cv::Rect cell_of(cv::Point patch, cv::Size patches, const PictureSettings& settings) {
  const int window =
      settings.window > 0 ? settings.window / settings.patch : std::max(patches.width, patches.height);
  const cv::Point in_window(patch.x % window, patch.y % window);
  const cv::Point in_cell(in_window.x % kCellSide, in_window.y % kCellSide);
  return cv::Rect(patch - in_cell, cv::Size(kCellSide, kCellSide)) &
         cv::Rect(patch - in_window, cv::Size(window, window)) & cv::Rect({}, patches);
}

}  // namespace

std::vector<Index> group_patches(std::span<const cv::Mat> frames, const PictureSettings& settings) {
  const int side = settings.patch, merge = settings.merge;
  const cv::Size patches = frames[0].size() / side;
  const auto look_alike = [&](cv::Point a, cv::Point b) {
    return std::ranges::all_of(frames, [&](const cv::Mat& frame) {
      const cv::Size size(side, side);
      return cv::norm(frame({a * side, size}), frame({b * side, size}), cv::NORM_INF) <= kAlikeLevels;
    });
  };

  // A patch is compared with the first of each group, so that small differences cannot add up.
  cv::Mat1i group_begun(patches, -1);
  int count = 0;
  const auto group_of = [&](cv::Point patch) {
    const cv::Rect cell = cell_of(patch, patches, settings);
    for (int i = 0; i < cell.area(); ++i) {
      const cv::Point other = cell.tl() + cv::Point(i % cell.width, i / cell.width);
      if (group_begun(other) >= 0 && look_alike(patch, other)) return group_begun(other);
    }
    return group_begun(patch) = count++;
  };

  std::vector<Index> groups(patches.area());
  const int columns = patches.width / merge;
  for (int i = 0; i < patches.area(); ++i) {
    const int token = i / (merge * merge), part = i % (merge * merge);
    groups[i] =
        group_of(cv::Point(token % columns, token / columns) * merge + cv::Point(part % merge, part / merge));
  }
  return groups;
}

}  // namespace polyrope::vlm
