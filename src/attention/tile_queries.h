#pragma once

#include <optional>

#include "attention/modifiers/score_modifiers.h"
#include "kernels/softmax.h"

namespace polyrope {

/// One tile's queries in the worker's scratch, rotated and in the form that its kernel takes.
///
/// Scores are to be in base 2, so they need the factor scale x query gain x log2(e). In f32 it is multiplied
/// into the queries. That would round bf16 queries a second time, so those take only its sign and its power
/// of two, and the softmax applies the rest.
class TileQueries {
 public:
  TileQueries(Worker& worker, const Tile& tile, const kernels::GemmPlan& plan,
              const ScoreModifiers& modifiers);

  /// Makes the queries ready for a block. Keys that have moved by a shift are met by rotating the queries the
  /// other way, so they are loaded anew whenever the shift changes.
  void meet(const KeyBlock& block);

  kernels::ConstRows floats() const { return floats_; }
  /// The part of the factor that is in the queries, for each token.
  const float* folded_factors() const { return folded_; }
  kernels::ConstRows operand(Span rows) const { return operand_.rows(rows); }
  std::optional<kernels::QuantizedA> quantized(Span rows) const {
    return quantized_ ? std::optional(quantized_->rows(rows)) : std::nullopt;
  }
  /// What turns the products with the block's keys into scores.
  kernels::ScoreScaling scaling(Span rows) const { return scaling_.from_row(rows.begin); }

 private:
  void load(Index shift);

  Worker& worker_;
  const Tile& tile_;
  const kernels::GemmPlan& plan_;
  const ScoreModifiers& modifiers_;
  float* folded_;
  float* offsets_;
  kernels::ScoreScaling scaling_;
  std::optional<Index> shift_;
  kernels::Rows floats_;
  kernels::ConstRows operand_;
  std::optional<kernels::QuantizedA> quantized_;
};

}  // namespace polyrope
