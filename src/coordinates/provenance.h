#pragma once

#include <cmath>
#include <memory>

#include "coordinates/place.h"

namespace polyrope {

/// A whole segment, with none of its tokens dropped, and the cursor at which it was placed. Sequence::shift()
/// moves the tokens and their Provenance::start, but leaves `cursor` as it is.
struct PlacedSegment {
  Segment segment;
  double cursor = 0;
};

/// What a sequence remembers of a segment. Null if each of its tokens stands alone, as text does.
std::shared_ptr<const PlacedSegment> record_of(const PlacementContext& context, const Segment& segment);

/// Whether token `b` carries on the segment of token `a`.
inline bool in_one_segment(const Provenance& a, const Provenance& b) {
  return a.segment && a.segment == b.segment && a.index < b.index;
}

/// Where text would go after the first `tokens` of a sequence that has these cursors.
inline double cursor_after(std::span<const double> cursors, Index tokens) {
  return tokens == 0 ? 0 : cursors[tokens - 1];
}

/// Equality up to the rounding that sums of fractional positions gather.
inline bool same_position(double a, double b) { return std::abs(a - b) <= 1e-9 + 1e-14 * std::abs(b); }

template <class A, class B>
bool same_position(const Eigen::MatrixBase<A>& a, const Eigen::MatrixBase<B>& b) {
  return a.binaryExpr(b, [](double x, double y) { return same_position(x, y); }).all();
}

/// Whether a token lies where text would: at the cursor before it, on every axis.
inline bool lies_as_text(const Eigen::Ref<const Eigen::RowVectorXd>& coordinates, double cursor_before) {
  return same_position(coordinates, Eigen::RowVectorXd::Constant(coordinates.size(), cursor_before));
}

}  // namespace polyrope
