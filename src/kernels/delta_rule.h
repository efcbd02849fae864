// The steps of a Gated DeltaNet, for one head and a few tokens. All is f32.
#pragma once

#include "kernels/rows.h"

namespace polyrope::kernels {

/// A head's state is kept in strips of this many value channels, each as [key channel, kStateStrip]. Strips
/// evolve apart, and one fits the first-level cache.
inline constexpr Index kStateStrip = 32;
inline constexpr Index kMaxTaps = 8;

/// out = SiLU of a causal convolution along the rows. The rows of `earlier`, one fewer than the filter's,
/// come before those of x. `first` is the row of x that the first row of `out` stands for.
void convolve_silu(ConstRows filter, ConstRows earlier, ConstRows x, Index first, Rows out);

/// What one token does to a head's state S, with k and q scaled as given here:
///
///     S = decay S      S += k (rate (v - S^T k))^T      output = S^T q
struct DeltaStep {
  float decay = 0;
  float rate = 0;
  /// Set by normalize_keys().
  float query_dot_key = 0;
};

/// Scales each key to length 1, and each query to 1 / sqrt(width).
void normalize_keys(Rows q, Rows k, DeltaStep* steps);

/// Replaces each row of `v`, which is padded to whole strips, by that token's output.
void delta_rule(ConstRows q, ConstRows k, const DeltaStep* steps, Rows v, float* state);

/// x *= SiLU(gate).
void multiply_by_silu(ConstRows gate, Rows x);

}  // namespace polyrope::kernels
