#pragma once

#include <opencv2/core/mat.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "polyrope/transform.h"

namespace polyrope::vlm {

/// A box or a point that an answer names, in pixels of the original image, upright. A point has no size.
struct Mark {
  std::string label;
  Box box;

  bool is_point() const { return box.left == box.right && box.top == box.bottom; }
};

/// What a model's coordinates count.
enum class MarkUnits {
  kNone,           ///< it was not trained to give any
  kThousandths,    ///< 0 to 1000 along each side
  kResizedPixels,  ///< pixels of the image as the vision encoder saw it
};

/// The boxes and points in an answer, in order. Those in its reasoning (<think>, or "Thought:" before
/// "Action:") are left out. These forms are read:
///
///     {"bbox_2d": [1, 2, 3, 4], "label": "cat"}     also "point_2d", "coordinate" and the like
///     <|box_start|>(1,2),(3,4)<|box_end|>           also <point>1 2</point>, <bbox> and <box>
///     <points x1="1" y1="2" alt="cat">cat</points>
///     click(start_box='(1,2)')                      also point=, end_box=, click(1, 2) and click(x=1, y=2)
///     (1, 2)                                        if it is the whole answer
///
/// Coordinates from 0 to 1 with a fraction among them are shares of each side, whatever `units` says.
std::vector<Mark> find_marks(std::string_view answer, MarkUnits units, cv::Size original, cv::Size resized);

/// A copy of `image` with the marks drawn on it, numbered from 1.
cv::Mat draw_marks(const cv::Mat& image, const std::vector<Mark>& marks);

}  // namespace polyrope::vlm
