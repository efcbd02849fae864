#pragma once

#include <filesystem>
#include <opencv2/core/mat.hpp>

#include "polyrope/types.h"

namespace polyrope {

struct ReadImageOptions {
  /// A larger image is refused from its header. The default admits a 200-megapixel camera.
  Index max_pixels = 256'000'000;
};

/// Reads a JPEG, PNG, WebP, TIFF, BMP or PNM file, whatever its name ends in, as to_bgr() of its pixels,
/// rotated upright by its EXIF orientation. A file that is cut short is refused.
cv::Mat read_image(const std::filesystem::path& file, const ReadImageOptions& options = {});

/// Any image as 8-bit BGR, OpenCV's usual form. It may be grey, grey with alpha, BGR or BGRA, in 8 or 16
/// bits or in floats from 0 to 1. Alpha is blended onto white. An image in that form already is shared, not
/// copied.
cv::Mat to_bgr(const cv::Mat& image);

enum class Filter { kBicubic, kLanczos };

/// to_bgr(image) at another size, with the very bits of the antialiased Image.resize() of Pillow 12, as the
/// models were trained; cv::resize() gives others, and so does Pillow 13 where it changes the height first.
/// It runs on OpenCV's threads (cv::setNumThreads).
cv::Mat resample(const cv::Mat& image, cv::Size size, Filter filter = Filter::kBicubic);

}  // namespace polyrope
