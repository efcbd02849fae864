#pragma once

#include <algorithm>
#include <opencv2/imgproc.hpp>
#include <string>

namespace demo {

/// Adds a line of ASCII text below a drawing, in smaller letters if it would not fit.
inline void add_caption(cv::Mat& drawing, const std::string& caption) {
  constexpr int kHeight = 34;
  cv::copyMakeBorder(drawing, drawing, 0, kHeight, 0, 0, cv::BORDER_CONSTANT);
  const double text_width = cv::getTextSize(caption, cv::FONT_HERSHEY_SIMPLEX, 1, 1, nullptr).width;
  cv::putText(drawing, caption, {8, drawing.rows - 12}, cv::FONT_HERSHEY_SIMPLEX,
              std::min(0.6, (drawing.cols - 16) / text_width), cv::Scalar::all(255), 1, cv::LINE_AA);
}

}  // namespace demo
