#include <opencv2/core.hpp>

#include "base/require.h"
#include "polyrope/image.h"

namespace polyrope {
namespace {

cv::Mat to_8_bits(const cv::Mat& image) {
  if (image.depth() == CV_8U) return image;
  if (image.depth() != CV_16U) {
    require(image.depth() == CV_32F || image.depth() == CV_64F,
            "an image's type is {}, but its values must be unsigned in 8 or 16 bits, or floats",
            cv::typeToString(image.type()));
    constexpr double kHalfLevel = 0.5 / 255;
    require(cv::checkRange(image, true, nullptr, -kHalfLevel, 1 + kHalfLevel),
            "an image of floats must hold values from 0 to 1");
  }
  cv::Mat narrow;
  image.convertTo(narrow, CV_8U, image.depth() == CV_16U ? 255.0 / 65535 : 255.0);
  return narrow;
}

}  // namespace

cv::Mat to_bgr(const cv::Mat& image) {
  require(!image.empty(), "the image is empty");
  require(image.dims == 2 && image.channels() <= 4,
          "an image has {} dimensions and {} channels, but must have 2 and at most 4", image.dims,
          image.channels());
  cv::Mat narrow = to_8_bits(image);
  const int channels = narrow.channels();
  if (channels == 3) return narrow;

  const int colour_step = channels == 4 ? 1 : 0;
  const bool has_alpha = channels % 2 == 0;
  cv::Mat bgr(narrow.size(), CV_8UC3);
  for (int row = 0; row < bgr.rows; ++row) {
    const uchar* in = narrow.ptr(row);
    uchar* out = bgr.ptr(row);
    for (int column = 0; column < bgr.cols; ++column, in += channels) {
      const int alpha = has_alpha ? in[channels - 1] : 255;
      for (int colour = 0; colour < 3; ++colour) {
        *out++ = (in[colour * colour_step] * alpha + 255 * (255 - alpha) + 127) / 255;
      }
    }
  }
  return bgr;
}

}  // namespace polyrope
