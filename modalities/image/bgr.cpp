#include <opencv2/imgproc.hpp>

#include "base/require.h"
#include "image/formats/pixels.h"
#include "polyrope/image.h"

namespace polyrope {
namespace {

cv::Mat to_8_bits(const cv::Mat& image) {
  if (image.depth() == CV_8U) return image;
  if (image.depth() != CV_16U) {
    require(image.depth() == CV_32F || image.depth() == CV_64F,
            "an image's type is {}, but its values must be unsigned in 8 or 16 bits, or floats",
            cv::typeToString(image.type()));
    require(image_formats::in_unit_range(image), "an image of floats must hold values from 0 to 1");
  }
  cv::Mat narrow;
  image.convertTo(narrow, CV_8U, image.depth() == CV_16U ? 255.0 / 65535 : 255.0);
  return narrow;
}

/// Blends the colours onto white by the last channel of `image`. Most pixels are opaque, as in a screenshot.
void blend_onto_white(cv::Mat3b bgr, const cv::Mat& image) {
  const int channels = image.channels();
  for (int row = 0; row < bgr.rows; ++row) {
    const uchar* alphas = image.ptr(row) + channels - 1;
    for (int column = 0; column < bgr.cols; ++column) {
      const int alpha = alphas[Index{column} * channels];
      if (alpha == 255) continue;
      for (uchar& level : bgr(row, column).val) level = (level * alpha + 255 * (255 - alpha) + 127) / 255;
    }
  }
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

  cv::Mat colours = narrow, bgr;
  if (channels == 2) cv::extractChannel(narrow, colours, 0);
  cv::cvtColor(colours, bgr, channels == 4 ? cv::COLOR_BGRA2BGR : cv::COLOR_GRAY2BGR);
  if (channels != 1) blend_onto_white(bgr, narrow);
  return bgr;
}

}  // namespace polyrope
