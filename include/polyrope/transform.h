#pragma once

#include <opencv2/core/types.hpp>

#include "polyrope/segment.h"

namespace polyrope {

/// A rectangle by its edges. Pixel (0, 0) covers [0, 0, 1, 1].
struct Box {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  static Box of(cv::Size2d size) { return {0, 0, size.width, size.height}; }

  cv::Size2d size() const { return {right - left, bottom - top}; }
  cv::Point2d centre() const { return {(left + right) / 2, (top + bottom) / 2}; }
  bool empty() const { return !(left < right && top < bottom); }
  bool contains(cv::Point2d at) const { return left <= at.x && at.x < right && top <= at.y && at.y < bottom; }
  /// What both cover.
  Box operator&(const Box& other) const;
  bool operator==(const Box&) const = default;
};

/// An invertible map between two spaces: a layout file, a screenshot, a resized image, a token grid or a
/// model's answer. The default changes nothing.
///
///     const Transform file_to_tokens = layout.from_file.then(Transform::to_grid(layout.size, grid));
class Transform {
 public:
  Transform() = default;

  /// From a document to a window whose top left corner is at `offset` in it.
  static Transform scroll(cv::Point2d offset);
  /// Stretches one rectangle onto another: a resize, a pixel ratio, or a change of units.
  static Transform resize(cv::Size2d from, cv::Size2d to);
  /// From an image's pixels as they are stored to the upright image, for an EXIF orientation of 1 to 8.
  static Transform upright(int orientation, cv::Size2d stored);
  /// From an image to its tokens: x counts columns and y rows.
  static Transform to_grid(cv::Size2d image, const Grid& grid);

  Transform then(const Transform& next) const { return Transform(next.matrix_ * matrix_); }
  Transform inverse() const;

  cv::Point2d operator()(cv::Point2d point) const;
  /// The edges come out in order, whatever is mirrored.
  Box operator()(const Box& box) const;

 private:
  explicit Transform(const cv::Matx33d& matrix) : matrix_(matrix) {}

  cv::Matx33d matrix_ = cv::Matx33d::eye();
};

}  // namespace polyrope
