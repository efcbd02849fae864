#pragma once

#include <filesystem>
#include <opencv2/core/mat.hpp>
#include <optional>

#include "polyrope/types.h"

namespace polyrope {

struct UprightImage {
  cv::Mat bgr;
  /// The EXIF orientation that was applied to the stored pixels.
  int orientation = 1;
};

/// The image that a layout's page describes: that page of a file of several, or else the file's only image.
UprightImage read_scan(const std::filesystem::path& file, std::optional<Index> page);

}  // namespace polyrope
