#include "polyrope/transform.h"

#include <algorithm>
#include <cmath>
#include <opencv2/core.hpp>

#include "base/bounds.h"

namespace polyrope {

Box Box::operator&(const Box& other) const {
  return {std::max(left, other.left), std::max(top, other.top), std::min(right, other.right),
          std::min(bottom, other.bottom)};
}

Transform Transform::scroll(cv::Point2d offset) {
  require(std::isfinite(offset.x) && std::isfinite(offset.y), "a scroll offset must be finite");
  return Transform({1, 0, -offset.x, 0, 1, -offset.y, 0, 0, 1});
}

Transform Transform::resize(cv::Size2d from, cv::Size2d to) {
  for (const double side : {from.width, from.height, to.width, to.height}) require_positive("a side", side);
  return Transform(cv::Matx33d::diag({to.width / from.width, to.height / from.height, 1}));
}

Transform Transform::upright(int orientation, cv::Size2d stored) {
  require_within("orientation", orientation, 1, 8);
  const double w = stored.width, h = stored.height;
  const cv::Matx33d orientations[] = {{1, 0, 0, 0, 1, 0, 0, 0, 1},   {-1, 0, w, 0, 1, 0, 0, 0, 1},
                                      {-1, 0, w, 0, -1, h, 0, 0, 1}, {1, 0, 0, 0, -1, h, 0, 0, 1},
                                      {0, 1, 0, 1, 0, 0, 0, 0, 1},   {0, -1, h, 1, 0, 0, 0, 0, 1},
                                      {0, -1, h, -1, 0, w, 0, 0, 1}, {0, 1, 0, -1, 0, w, 0, 0, 1}};
  return Transform(orientations[orientation - 1]);
}

Transform Transform::to_grid(cv::Size2d image, const Grid& grid) {
  return resize(image, cv::Size2d(grid.columns, grid.rows));
}

Transform Transform::inverse() const { return Transform(matrix_.inv()); }

cv::Point2d Transform::operator()(cv::Point2d point) const {
  const cv::Point3d mapped = matrix_ * point;
  return {mapped.x, mapped.y};
}

Box Transform::operator()(const Box& box) const {
  const cv::Point2d a = (*this)(cv::Point2d(box.left, box.top)),
                    b = (*this)(cv::Point2d(box.right, box.bottom));
  return {std::min(a.x, b.x), std::min(a.y, b.y), std::max(a.x, b.x), std::max(a.y, b.y)};
}

}  // namespace polyrope
