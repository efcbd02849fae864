#pragma once

#include <filesystem>
#include <opencv2/core/mat.hpp>
#include <optional>
#include <vector>

#include "polyrope/layout.h"

namespace polyrope {

struct OverlayOptions {
  /// Draws the lines between an image's tokens.
  std::optional<Grid> grid;
  /// Dims the grid's other tokens.
  std::optional<std::vector<Index>> kept;
};

/// A copy of `screenshot` with the elements outlined: magenta if interactive, green if they have text, else
/// blue.
cv::Mat draw_layout(const cv::Mat& screenshot, const Layout& layout, const OverlayOptions& options = {});

/// A grey copy of `image` under a map of `levels`, from 0 (dark) to 1 (bright), which is stretched over it.
cv::Mat draw_heat(const cv::Mat& image, const cv::Mat_<float>& levels);

/// Saves an image in the format that the file's name ends in, completely or not at all.
void write_image(const std::filesystem::path& file, const cv::Mat& image);
/// Whether the name ends in a format that write_image() knows.
bool can_write_image(const std::filesystem::path& file);

}  // namespace polyrope
