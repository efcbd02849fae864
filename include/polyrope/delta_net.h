#pragma once

#include <span>

#include "polyrope/norm.h"

namespace polyrope {

/// The borrowed weights of a Gated DeltaNet layer, the linear attention of Qwen3.5, without its projections.
struct DeltaNet {
  Index key_heads = 0;
  /// A multiple of key_heads.
  Index value_heads = 0;
  Index key_dim = 0;
  Index value_dim = 0;
  /// The causal convolution, as f32 [tap, 1, channels()]. The last tap meets the token itself.
  ConstView filter;
  /// For each value head.
  std::span<const float> a_log;
  std::span<const float> dt_bias;
  /// Of each head's output.
  Norm norm;

  /// All queries, then all keys, then all values.
  Index channels() const { return 2 * key_heads * key_dim + value_heads * value_dim; }
  /// The size of a sequence's state, which starts as zeros. Its layout is the same on every CPU.
  Index state_floats() const;
};

/// What a layer's projections give, each in f32 with one head.
struct DeltaNetInputs {
  ConstView qkv;  ///< DeltaNet::channels() wide
  ConstView z;    ///< the output's gate, as wide as the output
  ConstView b;    ///< b and a have a number for each value head
  ConstView a;
};

/// Filters the tokens, runs the gated delta rule over them in order, and normalizes and gates the result.
/// `out` is f32 [token, value head, value_dim]. Neither the thread count nor how a sequence is cut into calls
/// changes a bit.
void gated_delta_net(Context& cpu, const DeltaNet& layer, const DeltaNetInputs& in, std::span<float> state,
                     View out);

}  // namespace polyrope
