#pragma once

#include <span>

#include "polyrope/context.h"
#include "polyrope/view.h"

namespace polyrope {

/// An RMS norm, weight x / sqrt(mean(x^2) + epsilon), over borrowed weights. With a bias it is a layer norm:
/// x is centred first, and the bias is added last.
struct Norm {
  std::span<const float> weight;
  std::span<const float> bias;
  float epsilon = 1e-6F;

  /// Throws unless it has a weight for each of that many channels.
  void require_width(Index channels) const;
};

/// Normalizes each head of each token. Both tensors are f32, and `out` may be `x`.
void normalize(Context& cpu, const Norm& norm, ConstView x, View out);

}  // namespace polyrope
