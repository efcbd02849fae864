#include "vlm/layers/position_table.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/require.h"
#include "vlm/layers/elementwise.h"

namespace polyrope::vlm {
namespace {

struct Tap {
  Index entry = 0;
  float weight = 0;
};

/// The two entries of a side that patch `at` of `count` lies between.
std::array<Tap, 2> taps(Index at, Index count, Index side) {
  const double source =
      count == 1 ? 0 : static_cast<double>(at * (side - 1)) / static_cast<double>(count - 1);
  const auto below = static_cast<Index>(source);
  const auto past = static_cast<float>(source - static_cast<double>(below));
  return {{{below, 1 - past}, {std::min(below + 1, side - 1), past}}};
}

}  // namespace

PositionTable::PositionTable(TokenMatrix<> entries)
    : entries_(std::move(entries)), side_(std::lround(std::sqrt(entries_.rows()))) {
  require(side_ * side_ == entries_.rows(), "the tower has {} learned positions, which is not a square",
          entries_.rows());
}

void PositionTable::add_to(float* patch, Index row, Index column, Index rows, Index columns) const {
  for (const Tap& down : taps(row, rows, side_)) {
    for (const Tap& across : taps(column, columns, side_)) {
      add_row({patch, static_cast<std::size_t>(entries_.cols())},
              entries_.row(down.entry * side_ + across.entry).data(), down.weight * across.weight);
    }
  }
}

}  // namespace polyrope::vlm
