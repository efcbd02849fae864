#pragma once

#include "polyrope/view.h"

namespace polyrope::vlm {

/// A tower's learned positions: a square of vectors, stretched over each picture so that their corners meet.
class PositionTable {
 public:
  /// `entries` lists the square row by row.
  explicit PositionTable(TokenMatrix<> entries);

  /// Adds to `patch` the bilinear sample for its place in a picture of `rows` x `columns` patches.
  void add_to(float* patch, Index row, Index column, Index rows, Index columns) const;

 private:
  TokenMatrix<> entries_;
  Index side_;
};

}  // namespace polyrope::vlm
