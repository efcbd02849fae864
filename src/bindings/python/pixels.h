// Images from Python, for the modules that link OpenCV.
#pragma once

#include <nanobind/ndarray.h>

#include <limits>
#include <opencv2/imgproc.hpp>

#include "base/require.h"
#include "bindings/python/bindings.h"
#include "polyrope/image.h"

namespace polyrope::python {

/// [row, column] if grey, or [row, column, channel] in RGB or RGBA.
/// It names no type, since nanobind would cast floats to that one without a word.
using Pixels = nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>;

/// Always a copy. The caller has checked that the pixels are of a type that to_bgr() takes.
inline cv::Mat copy_as_bgr(const Pixels& pixels) {
  const std::size_t channels = pixels.ndim() == 2 ? 1 : pixels.ndim() == 3 ? pixels.shape(2) : 0;
  require(channels == 1 || channels == 3 || channels == 4,
          "an image must be [row, column], or [row, column, channel] with 1, 3 or 4 channels");
  require(pixels.size() > 0 && pixels.nbytes() <= std::numeric_limits<int>::max(),
          "the image is {}x{}, but must have from 1 byte to 2 GiB", pixels.shape(1), pixels.shape(0));
  const std::size_t bytes = pixels.itemsize();
  const int depth = bytes == 8 ? CV_64F : bytes == 4 ? CV_32F : bytes == 2 ? CV_16U : CV_8U;
  const cv::Mat given(pixels.shape(0), pixels.shape(1), CV_MAKETYPE(depth, channels),
                      const_cast<void*>(pixels.data()));
  cv::Mat bgr;
  cv::cvtColor(to_bgr(given), bgr, cv::COLOR_RGB2BGR);  // to_bgr() treats the three colours alike
  return bgr;
}

}  // namespace polyrope::python
