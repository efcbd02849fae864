#pragma once

#include <memory>
#include <vector>

#include "linear/weight_format.h"

namespace polyrope {

/// What stands behind a Linear. If it is gated, each band of weights has some outputs' gates, and then their
/// other halves.
struct Projection {
  WeightGrid grid;
  std::unique_ptr<WeightFormat> format;
  std::shared_ptr<std::byte> memory;
  /// In the order of the weights, and padded for the epilogue. Zeros if there is none.
  std::vector<float> bias;
  Activation activation = Activation::kNone;
  bool gated = false;

  Index halves() const { return gated ? 2 : 1; }
  Index outputs() const { return grid.outputs / halves(); }
  Index outputs_per_band() const { return WeightGrid::kBlockOutputs / halves(); }
  Span outputs_of(Index band) const { return piece({0, outputs()}, outputs_per_band(), band); }
};

/// Linear::apply(), once its arguments are checked.
void project(Runtime& runtime, const Projection& first, const Projection* second, const Fusion& fusion,
             kernels::ConstRows x, kernels::Rows y);

}  // namespace polyrope
