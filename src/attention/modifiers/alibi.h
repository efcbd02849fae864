#pragma once

#include "attention/modifiers/score_modifier.h"

namespace polyrope {

/// ALiBi: subtracts a head's slope times the distance between query and key.
class AlibiModifier : public ScoreModifier {
 public:
  AlibiModifier(Worker& worker, const Tile& tile);

  void modify(kernels::Rows scores, Span slots) const override;

 private:
  /// Writes a position measured from the tile's first query, so that f32 holds it.
  void measure(Index slot, const double* coordinates, float* to, Index axis_stride) const;

  const Tile& tile_;
  const bool by_slot_;
  const Index axes_;
  const Index origin_slot_;
  const double* origin_;
  /// One for each of the tile's heads, in base 2, and divided by the number of axes.
  float* slopes_;
  /// Positions: the keys' as [axis, key], and the queries' as [token, axis].
  float* key_positions_;
  float* query_positions_;
};

}  // namespace polyrope
