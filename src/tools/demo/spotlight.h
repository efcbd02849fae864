#pragma once

#include <opencv2/core/mat.hpp>

namespace demo {

/// An enlarged copy of an image, in which each cell is as bright as its share of the attention. Unlike a heat
/// map, it keeps the colours that a question names.
cv::Mat draw_spotlight(const cv::Mat& image, const cv::Mat_<float>& attention);

}  // namespace demo
