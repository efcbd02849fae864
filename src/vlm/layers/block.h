#pragma once

#include "vlm/layers/mixer.h"
#include "vlm/layers/norm_weights.h"

namespace polyrope::vlm {

/// A pre-norm transformer block, for the decoder and the vision encoder alike.
class Block {
 public:
  Block(Weights& weights, const std::string& prefix, const BlockNames& names, const StackShape& shape,
        Type type, std::unique_ptr<const Mixer> mixer);

  const Mixer& mixer() const { return *mixer_; }

  /// Updates `hidden`, a row a token. The rows before `first_wanted` only go as far as the mixer.
  void apply(const Pass& pass, Rows hidden, Index first_wanted = 0) const;

 private:
  NormWeights mixer_norm_;
  std::unique_ptr<const Mixer> mixer_;
  Linear mixer_output_;
  std::optional<NormWeights> mixer_post_norm_;
  NormWeights mlp_norm_;
  Linear mlp_input_;
  Linear mlp_output_;
  std::optional<NormWeights> mlp_post_norm_;
};

}  // namespace polyrope::vlm
