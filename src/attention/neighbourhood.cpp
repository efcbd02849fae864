#include "attention/neighbourhood.h"

#include <algorithm>
#include <cmath>

#include "base/require.h"
#include "kernels/scores.h"

namespace polyrope {
namespace {

Neighbourhood::Extent extent_of(std::span<const double> coordinates, Span tokens) {
  const Eigen::Map<const Eigen::ArrayXd> some(coordinates.data() + tokens.begin, tokens.size());
  return {some.minCoeff(), some.maxCoeff()};
}

}  // namespace

Neighbourhood::Neighbourhood(std::span<const double> reach, const CoordinatesView& queries,
                             const KeyCoordinates& keys, Index slots, std::pmr::memory_resource* memory)
    : coordinates_(memory), axes_(memory), groups_(memory), large_groups_(memory) {
  require(std::ssize(reach) == queries.cols(),
          "the reach has {} distances, but needs one for each of the {} axes", reach.size(), queries.cols());
  const Index axes = std::ranges::count_if(reach, [](double distance) { return std::isfinite(distance); });
  require(axes <= kMaxAxes, "the reach limits {} axes, but the most is {}", axes, kMaxAxes);
  coordinates_.resize(axes * (queries.rows() + slots));
  double* next = coordinates_.data();
  for (Index axis = 0; axis < queries.cols(); ++axis) {
    if (!std::isfinite(reach[axis])) continue;
    axes_.push_back({reach[axis], std::span(next, queries.rows()), std::span(next + queries.rows(), slots)});
    for (Index query = 0; query < queries.rows(); ++query) *next++ = queries(query, axis);
    for (Index slot = 0; slot < slots; ++slot) *next++ = keys.of(slot)[axis];
  }
  bound_groups(kGroup, slots, groups_);
  bound_groups(kLargeGroup, slots, large_groups_);
}

void Neighbourhood::bound_groups(Index size, Index slots, std::pmr::vector<Extent>& boxes) const {
  boxes.reserve(divide_up(slots, size) * axes_.size());
  for_each_piece({0, slots}, size, [&](Span group) {
    for (const Axis& axis : axes_) boxes.push_back(extent_of(axis.keys, group));
  });
}

Neighbourhood::Box Neighbourhood::box_of(Span queries) const {
  Box box{};
  std::ranges::transform(axes_, box.begin(),
                         [&](const Axis& axis) { return extent_of(axis.queries, queries); });
  return box;
}

bool Neighbourhood::may_reach(const Box& box, const Extent* group) const {
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
    if (std::max(group[axis].least - box[axis].most, box[axis].least - group[axis].most) > axes_[axis].reach)
      return false;
  }
  return true;
}

bool Neighbourhood::may_reach(const Box& box, Span slots) const {
  for (Index group = slots.begin / kLargeGroup; group * kLargeGroup < slots.end; ++group) {
    if (may_reach(box, large_groups_.data() + group * axes_.size())) return true;
  }
  return false;
}

Span Neighbourhood::next_stretch(const Box& box, Span slots) const {
  // One more product costs about as much as this many keys that nobody sees.
  constexpr Index kBridgedGap = kGroup;
  Span stretch;
  for (Index slot = round_down(slots.begin, kGroup); slot < slots.end; slot += kGroup) {
    if (!stretch.empty() && slot - stretch.end > kBridgedGap) break;
    if (may_reach(box, groups_.data() + slot / kGroup * axes_.size()))
      stretch = hull(stretch, {slot, slot + kGroup});
  }
  return clamp(stretch, slots);
}

double Neighbourhood::farthest(const Box& box, Index axis, Span slots) const {
  double distance = 0;
  for (Index group = slots.begin / kGroup; group * kGroup < slots.end; ++group) {
    const Extent keys = groups_[group * axes_.size() + axis];
    distance = std::max({distance, keys.most - box[axis].least, box[axis].most - keys.least});
  }
  return distance;
}

bool Neighbourhood::all_reach(const Box& box, Span slots) const {
  for (Index axis = 0; axis < std::ssize(axes_); ++axis) {
    if (farthest(box, axis, slots) > axes_[axis].reach) return false;
  }
  return true;
}

void Neighbourhood::hide_distant(kernels::Rows scores, Index group, Span queries, Span slots) const {
  const Box box = box_of(queries);
  std::array<kernels::AxisReach, kMaxAxes> cutting;
  std::size_t count = 0;
  for (Index index = 0; index < std::ssize(axes_); ++index) {
    const Axis& axis = axes_[index];
    if (farthest(box, index, slots) > axis.reach)
      cutting[count++] = {&axis.queries[queries.begin], &axis.keys[slots.begin], axis.reach};
  }
  kernels::hide_distant(scores, group, std::span(cutting).first(count));
}

}  // namespace polyrope
