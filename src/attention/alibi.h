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
  /// Writes a position measured from the tile's first query, so that f32 holds it.
  void measure(Index slot, const double* coordinates, float* to, Index axis_stride) const;

  const Tile& tile_;
  const bool by_slot_;
  const Index axes_;
  const Index origin_slot_;
  const double* origin_;
  /// Of the tile's heads, in base 2 and for a sum over the axes.
  float* slopes_;
  /// A row for each axis; a row for each token.
  float* key_positions_;
  float* query_positions_;
};

}  // namespace polyrope
