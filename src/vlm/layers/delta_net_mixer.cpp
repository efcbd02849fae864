#include "base/arithmetic.h"
#include "vlm/layers/mixer.h"
#include "vlm/layers/norm_weights.h"

namespace polyrope::vlm {
namespace {

class DeltaNetMixer final : public Mixer {
 public:
  DeltaNetMixer(Weights& weights, const std::string& prefix, const StackShape& shape,
                const DeltaNetShape& sizes, Type type)
      : layer_{sizes.key_heads, sizes.value_heads, sizes.key_dim, sizes.value_dim},
        filter_(weights.matrix(prefix + "conv1d.weight", layer_.channels(), sizes.taps).transpose()),
        a_log_(weights.matrix(prefix + "A_log", 1, sizes.value_heads)),
        dt_bias_(weights.matrix(prefix + "dt_bias", 1, sizes.value_heads)),
        norm_(weights, prefix + "norm", sizes.value_dim, {NormStyle::kRms, shape.norms.epsilon}),
        inputs_(weights.linear({{prefix + "in_proj_qkv", layer_.channels()},
                                {prefix + "in_proj_z", sizes.value_heads * sizes.value_dim}},
                               shape.width, false, {.type = type})),
        // An error in the decay adds up over the tokens, and these weights are few.
        gates_(weights.linear(
            {{prefix + "in_proj_b", sizes.value_heads}, {prefix + "in_proj_a", sizes.value_heads}},
            shape.width, false, {.type = Type::kF32})) {
    layer_.filter = {filter_, 1};
    layer_.a_log = values_of(a_log_);
    layer_.dt_bias = values_of(dt_bias_);
    layer_.norm = norm_.norm();
  }

  Index outputs() const override { return layer_.value_heads * layer_.value_dim; }
  Index state_floats() const override { return layer_.state_floats(); }

  void apply(const Pass& pass, ConstView hidden, const Norm& norm, TokenMatrix<>& mixed) const override {
    // The inputs are up to eight times as wide as `hidden`, so only a part of them is in memory at a time.
    constexpr Index kMostTokens = 576;
    const Index chunk = divide_up(hidden.tokens(), divide_up(hidden.tokens(), kMostTokens));
    pass.work.recurrent_inputs.resize(chunk, inputs_.outputs());
    pass.work.recurrent_gates.resize(chunk, gates_.outputs());
    for_each_piece({0, hidden.tokens()}, chunk, [&](Span tokens) {
      const View inputs(pass.work.recurrent_inputs.topRows(tokens.size()), 1);
      const View gates(pass.work.recurrent_gates.topRows(tokens.size()), 1);
      inputs_.apply(pass.cpu, hidden.tokens(tokens), inputs, {.norm = norm});
      gates_.apply(pass.cpu, hidden.tokens(tokens), gates, {.norm = norm});
      pass.recur(layer_, tokens.begin,
                 {.qkv = inputs.channels({0, layer_.channels()}),
                  .z = inputs.channels({layer_.channels(), inputs.channels()}),
                  .b = gates.channels({0, layer_.value_heads}),
                  .a = gates.channels({layer_.value_heads, gates.channels()})},
                 View(mixed, layer_.value_heads).tokens(tokens));
    });
  }

 private:
  DeltaNet layer_;  // borrows the four below
  TokenMatrix<> filter_;
  TokenMatrix<> a_log_;
  TokenMatrix<> dt_bias_;
  NormWeights norm_;
  Linear inputs_;
  Linear gates_;
};

}  // namespace

std::unique_ptr<Mixer> delta_net_mixer(Weights& weights, const std::string& prefix, const StackShape& shape,
                                       const DeltaNetShape& sizes, Type type) {
  return std::make_unique<DeltaNetMixer>(weights, prefix, shape, sizes, type);
}

}  // namespace polyrope::vlm
