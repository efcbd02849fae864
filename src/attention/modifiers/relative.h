#pragma once

#include "attention/modifiers/relative_tables.h"
#include "attention/modifiers/score_modifier.h"

namespace polyrope {

/// Shaw's and Transformer-XL's relative positions. Against one block of keys, a tile's queries meet only a
/// short run of the tables' entries. That run takes one more product, which each row reads at its own offset.
class RelativeModifier : public ScoreModifier {
 public:
  RelativeModifier(Worker& worker, const Tile& tile, const kernels::GemmPlan& plan);

  void modify(kernels::Rows scores, Span slots) const override;
  bool needs_queries() const override { return true; }
  /// Adds Transformer-XL's u to the queries, and keeps a copy of them with v added.
  void prepare_queries(kernels::Rows q, const float* factors, const float* scales) override;
  void add_values(kernels::ConstRows weights, Span slots, kernels::Rows weighted) const override;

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
  /// Calls `visit(block, columns)` for the parts of the tables that the tile meets at these slots.
  template <class Visit>
  void for_each_block(Span slots, const Visit& visit) const;

  Worker& worker_;
  const Tile& tile_;
  const kernels::GemmPlan& plan_;
  const RelativePositions::Tables& tables_;
  kernels::ConstRows q_;
  const float* scales_ = nullptr;
};

}  // namespace polyrope
