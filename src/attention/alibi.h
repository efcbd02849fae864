#pragma once

#include "attention/tile.h"

namespace polyrope {

/// ALiBi for one tile.
class TileAlibi {
 public:
  TileAlibi(Worker& worker, const Tile& tile);

  /// The columns of `scores` stand for `slots`.
  void apply(kernels::Rows scores, Span slots) const;

 private:
  const Tile& tile_;
  const bool by_slot_;
  const Index axes_;
  /// Of the tile's heads, in base 2 and for a sum over the axes.
  float* slopes_;
  /// Positions, a row for each axis, measured from the tile's first query so that f32 holds them.
  float* key_positions_;
  float* query_position_;
};

}  // namespace polyrope
