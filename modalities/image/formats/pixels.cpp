#include "image/formats/pixels.h"

#include <array>
#include <cstdint>
#include <opencv2/core.hpp>
#include <vector>

namespace polyrope::image_formats {

cv::Mat upright(cv::Mat image, int orientation) {
  constexpr int kLeftRight = 1, kBoth = -1, kTopBottom = 0;
  constexpr std::array kFlips{kLeftRight, kBoth, kTopBottom};
  if (orientation > 4) image = image.t();  // 5 to 8 are 1 to 4 after a transposition
  if (const int flip = (orientation - 1) % 4; flip > 0) cv::flip(image, image, kFlips[flip - 1]);
  return image;
}

bool in_unit_range(const cv::Mat& floats) {
  constexpr double kHalfLevel = 0.5 / 255;
  return cv::checkRange(floats, true, nullptr, -kHalfLevel, 1 + kHalfLevel);
}

cv::Mat unpack_bits(const cv::Mat& bytes, int count, int bits) {
  cv::Mat_<std::uint16_t> values(bytes.rows, count);
  for (int row = 0; row < bytes.rows; ++row) {
    const uchar* next = bytes.ptr(row);
    std::uint32_t buffer = 0;
    int buffered = 0;
    for (std::uint16_t& value : std::span(values[row], count)) {
      for (; buffered < bits; buffered += 8) buffer = buffer << 8 | *next++;
      buffered -= bits;
      value = buffer >> buffered & ((1U << bits) - 1);
    }
  }
  return values;
}

cv::Mat look_up(cv::Mat indices, const cv::Mat& palette) {
  indices.convertTo(indices, CV_8U);
  cv::Mat colours;
  cv::merge(std::vector(palette.channels(), indices), colours);
  cv::LUT(colours, palette, colours);
  return colours;
}

cv::Mat inverted_cmyk_to_bgr(std::span<const cv::Mat> planes) {
  const auto colour = [&](int ink) -> cv::Mat { return planes[ink].mul(planes[3], 1.0 / 255); };
  cv::Mat bgr;
  cv::merge(std::array{colour(2), colour(1), colour(0)}, bgr);
  return bgr;
}

cv::Mat premultiplied_to_bgr(const cv::Mat& bgra) {
  // Each colour gains the white that its alpha leaves uncovered.
  const cv::Matx<float, 3, 5> mix{1, 0, 0, -1, 255,  //
                                  0, 1, 0, -1, 255,  //
                                  0, 0, 1, -1, 255};
  cv::Mat bgr;
  cv::transform(bgra, bgr, mix);
  return bgr;
}

}  // namespace polyrope::image_formats
