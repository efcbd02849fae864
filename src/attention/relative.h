#pragma once

#include "attention/relative_tables.h"
#include "attention/tile.h"

namespace polyrope {

/// Relative positions for one tile. Against one block of keys, its queries meet only a short run of the
/// tables' entries. That run takes one more product, which each row reads at its own offset.
class TileRelative {
 public:
  TileRelative(Worker& worker, const Tile& tile, const kernels::Method& method);

  /// Takes the scaled queries before their rotation, with each token's scale, and adds u to them.
  void prepare_queries(kernels::Rows q, const float* scales);
  /// The columns of `scores` and `weights` stand for `slots`.
  void add_scores(kernels::Rows scores, Span slots) const;
  void add_values(kernels::ConstRows weights, Span slots, kernels::Rows weighted) const;

 private:
  /// How one row's keys fall on some entries.
  struct Reach {
    /// Keys that have an entry each, and the first of those entries.
    Span direct;
    Index first_entry;
    /// Keys that are clipped to the table's first and to its last entry.
    Span before, after;
  };

  Reach reach_of(Index row, Span slots, Span entries) const;
  /// Calls `visit(block, lanes)` for the parts of the tables that the tile meets at these slots.
  template <class Visit>
  void for_each_block(Span slots, const Visit& visit) const;

  Worker& worker_;
  const Tile& tile_;
  const kernels::Method& method_;
  const RelativePositions::Tables& tables_;
  kernels::ConstRows q_;
};

}  // namespace polyrope
