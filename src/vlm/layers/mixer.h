#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "polyrope/attention.h"
#include "polyrope/delta_net.h"
#include "vlm/layers/weights.h"
#include "vlm/models/architecture.h"

namespace polyrope::vlm {

/// The memory that blocks work in. Steps of one size reuse it without allocating.
struct Workspace {
  TokenMatrix<> qkv;
  TokenMatrix<> recurrent_inputs;
  TokenMatrix<> recurrent_gates;
  TokenMatrix<> mixed;
  TokenMatrix<> update;
};

/// What attention has to apply to each head of the queries and keys, before it rotates them.
struct HeadNorms {
  std::optional<Norm> query;
  std::optional<Norm> key;
};

/// Some tokens on their way through a layer. Layers hold only weights, so the caller, who has the positions
/// and the layer's state, supplies the steps that need them.
struct Pass {
  Context& cpu;
  Workspace& work;
  std::function<void(const Qkv&, const HeadNorms&, View out)> attend;
  /// For the pass's tokens from `first` on. The calls come in order.
  std::function<void(const DeltaNet&, Index first, const DeltaNetInputs&, View out)> recur;
};

/// The part of a block through which tokens meet, up to its output projection.
class Mixer {
 public:
  Mixer() = default;
  Mixer(const Mixer&) = delete;
  Mixer& operator=(const Mixer&) = delete;
  virtual ~Mixer() = default;

  /// The width of what it gives.
  virtual Index outputs() const = 0;
  /// The size of the state that it keeps in place of keys and values. 0 for attention.
  virtual Index state_floats() const { return 0; }
  /// Normalizes `hidden`, mixes it, and writes outputs() channels for each token.
  virtual void apply(const Pass& pass, ConstView hidden, const Norm& norm, TokenMatrix<>& mixed) const = 0;
};

std::unique_ptr<Mixer> attention_mixer(Weights& weights, const std::string& prefix, const BlockNames& names,
                                       const StackShape& shape, Type type);
std::unique_ptr<Mixer> delta_net_mixer(Weights& weights, const std::string& prefix, const StackShape& shape,
                                       const DeltaNetShape& sizes, Type type);

}  // namespace polyrope::vlm
