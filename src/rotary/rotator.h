#pragma once

#include <memory_resource>
#include <string_view>
#include <vector>

#include "kernels/rope.h"
#include "polyrope/angles.h"
#include "polyrope/view.h"

namespace polyrope {

/// Where the frequencies of head `head` of `heads` begin among a table's columns.
inline Index first_table_column(const RotaryTable& table, Index head, Index heads) {
  return head * table.heads() / heads * std::ssize(table.pairs);
}

/// Borrowed angles, with their table's pairs gathered into runs for the kernels.
class Rotator {
 public:
  Rotator(const Angles& angles, std::pmr::memory_resource* memory);

  const Angles& angles() const { return *angles_; }

  /// Rotates rows that are consecutive tokens from `token` on, in head `head` of `heads`.
  kernels::RotationArgs forward(Index token, Index head, Index heads) const;
  /// Rotates all rows back by the angles of one token, and multiplies them by `gain` in place of the table's.
  kernels::RotationArgs backward(Index token, Index head, Index heads, double gain) const;

 private:
  const Angles* angles_;
  std::pmr::vector<kernels::PairRun> pair_runs_;
};

/// Throws unless `angles` has a row for each token of `x` and its table fits the heads.
void require_angles_for(const Angles& angles, ConstView x, std::string_view name);

}  // namespace polyrope
