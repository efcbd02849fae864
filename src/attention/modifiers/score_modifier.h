#pragma once

#include "attention/tile.h"

namespace polyrope {

/// Changes one tile's scores, block by block, before the mask is applied. Scores are scaled, capped and
/// biased by then, and in base 2: log2(e) times those of the usual formula. To add a modifier, implement this
/// and list it in ScoreModifiers.
class ScoreModifier {
 public:
  virtual ~ScoreModifier() = default;

  /// The columns of `scores` stand for `slots`.
  virtual void modify(kernels::Rows scores, Span slots) const = 0;

  /// A modifier that reads or changes the queries before their rotation says so, and is given them. They have
  /// been multiplied by `factors`, one for each token. A product of them still lacks each row's `scales`,
  /// unless those are null.
  virtual bool needs_queries() const { return false; }
  virtual void prepare_queries(kernels::Rows /*q*/, const float* /*factors*/, const float* /*scales*/) {}

  /// Adds any values of its own, by the block's attention weights, to the tile's weighted sums.
  virtual void add_values(kernels::ConstRows /*weights*/, Span /*slots*/, kernels::Rows /*weighted*/) const {}
};

}  // namespace polyrope
