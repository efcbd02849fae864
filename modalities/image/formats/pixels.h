#pragma once

#include <opencv2/core/mat.hpp>
#include <span>

namespace polyrope::image_formats {

/// Rotates and mirrors an image as its EXIF orientation, 1 to 8, says.
cv::Mat upright(cv::Mat image, int orientation);

/// Whether floats lie from 0 to 1, give or take half a level of 255.
bool in_unit_range(const cv::Mat& floats);

/// Rows of bytes as rows of `count` 16-bit values. Each value takes 1 to 16 bits, with the highest bit first.
cv::Mat unpack_bits(const cv::Mat& bytes, int count, int bits);

/// The colours that 8-bit or 16-bit `indices` below 256 have in a `palette` of 256.
cv::Mat look_up(cv::Mat indices, const cv::Mat& palette);

/// Pillow's conversion, which uses no colour profile. The four 8-bit planes are 255 where there is no ink.
cv::Mat inverted_cmyk_to_bgr(std::span<const cv::Mat> planes);

/// Blends 8-bit BGRA whose colours are already multiplied by their alpha onto white.
cv::Mat premultiplied_to_bgr(const cv::Mat& bgra);

}  // namespace polyrope::image_formats
