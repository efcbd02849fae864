#pragma once

#include <opencv2/core/mat.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "polyrope/transform.h"

namespace polyrope::vlm {

/// A box or a point that an answer names, in pixels of the original picture, upright. A point has no size.
struct Mark {
  std::string label;
  Box box;

  bool is_point() const { return box.left == box.right && box.top == box.bottom; }
};

/// What a model's coordinates count.
enum class MarkUnits {
  kNone,           ///< it was not trained to give any
  kThousandths,    ///< 0 to 1000 along each side
  kResizedPixels,  ///< pixels of the picture as the tower saw it
};

/// The boxes and points in an answer: JSON objects with "bbox_2d", "point_2d" or "coordinate", Qwen2-VL's
/// "<|box_start|>(x1,y1),(x2,y2)", or an answer that is nothing but a list of two or four numbers.
std::vector<Mark> find_marks(std::string_view answer, MarkUnits units, cv::Size original, cv::Size resized);

/// A copy of `picture` with the marks drawn on it, numbered from 1.
cv::Mat draw_marks(const cv::Mat& picture, const std::vector<Mark>& marks);

}  // namespace polyrope::vlm
