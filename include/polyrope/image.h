#pragma once

#include <filesystem>
#include <opencv2/core/mat.hpp>
#include <optional>
#include <string_view>
#include <vector>

#include "polyrope/types.h"

namespace polyrope {

struct ReadImageOptions {
  /// A larger image is refused from its header. The default admits a 200-megapixel camera.
  Index max_pixels = 256'000'000;
  /// Reads only this page of a file that may have several, counted from 1.
  std::optional<Index> page;
};

/// Reads a JPEG, PNG, WebP, GIF, HEIC, AVIF, TIFF, BMP or PNM image from a file or a pipe, whatever its name
/// ends in. The result is to_bgr() of its pixels, rotated upright. A file that is cut short is refused, and
/// so is an animation, or a file of several pages unless one is chosen.
cv::Mat read_image(const std::filesystem::path& file, const ReadImageOptions& options = {});

/// The same for every page of the file, as of a scanned TIFF. `max_pixels` bounds all pages together.
std::vector<cv::Mat> read_images(const std::filesystem::path& file, const ReadImageOptions& options = {});

/// read_image() for a file's bytes that are in memory already.
cv::Mat decode_image(std::string_view bytes, const ReadImageOptions& options = {});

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
