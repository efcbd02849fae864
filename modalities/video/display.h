#pragma once

#include <opencv2/core/mat.hpp>

#include "video/libav.h"

namespace polyrope {

/// Makes of decoded frames what a player shows: BGR, upright, and all of the first frame's size.
class Display {
 public:
  Display(const AVStream& stream, const AVFrame& first);

  cv::Size size() const { return transposed_ ? cv::Size(stored_.height, stored_.width) : stored_; }
  cv::Mat operator()(const AVFrame& frame) const;

 private:
  cv::Size stored_;
  /// The display matrix, to the nearest quarter turn: a transposition, and then flips.
  bool transposed_ = false;
  bool flipped_horizontally_ = false;
  bool flipped_vertically_ = false;
};

}  // namespace polyrope
