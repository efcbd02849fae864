// Masks by coordinates. Bounding boxes of the keys, at two sizes, show which of them some queries can skip.
#pragma once

#include <array>
#include <memory_resource>
#include <span>
#include <vector>

#include "attention/key_coordinates.h"
#include "base/arithmetic.h"
#include "kernels/panels.h"

namespace polyrope {

class Neighbourhood {
 public:
  /// The most axes with a finite reach.
  static constexpr Index kMaxAxes = 8;
  /// Keys are skipped in groups of this many slots.
  static constexpr Index kGroup = kernels::kColumnGroup;
  /// Queries look for their keys in strips of this many rows, which suits grids whose sides are powers of
  /// two.
  static constexpr Index kStripRows = 32;

  struct Extent {
    double least;
    double most;
  };
  /// Around some queries, on each axis with a finite reach.
  using Box = std::array<Extent, kMaxAxes>;

  /// `reach` has a distance for each column of `queries`.
  Neighbourhood(std::span<const double> reach, const CoordinatesView& queries, const KeyCoordinates& keys,
                Index slots, std::pmr::memory_resource* memory);

  Box box_of(Span queries) const;
  /// False only if no query in the box reaches any of the slots. It is quick, and rough.
  bool may_reach(const Box& box, Span slots) const;
  /// The first stretch of `slots` that queries in the box may reach. Empty if there is none.
  Span next_stretch(const Box& box, Span slots) const;
  /// True only if every query in the box reaches all of the slots.
  bool all_reach(const Box& box, Span slots) const;

  /// Sets the scores of distant keys to -infinity. Each of the queries has `group` rows.
  void hide_distant(kernels::Rows scores, Index group, Span queries, Span slots) const;

 private:
  static constexpr Index kLargeGroup = 16 * kGroup;

  struct Axis {
    double reach;
    std::span<const double> queries;
    std::span<const double> keys;
  };

  void bound_groups(Index size, Index slots, std::pmr::vector<Extent>& boxes) const;
  bool may_reach(const Box& box, const Extent* group) const;
  /// The largest distance along an axis between the box and the groups that hold the slots.
  double farthest(const Box& box, Index axis, Span slots) const;

  std::pmr::vector<double> coordinates_;
  std::pmr::vector<Axis> axes_;
  /// The boxes of the groups of keys, as [group, axis].
  std::pmr::vector<Extent> groups_;
  std::pmr::vector<Extent> large_groups_;
};

}  // namespace polyrope
