#pragma once

#include <vector>

#include "vlm/layers/block.h"

namespace polyrope::vlm {

/// The weights of a Llama-style language model. Session runs them.
struct Decoder {
  Decoder(Weights& weights, const Architecture& architecture);

  Linear embeddings;
  /// Shares the embeddings' memory if they are tied.
  Linear head;
  std::vector<Block> layers;
  NormWeights final_norm;
};

}  // namespace polyrope::vlm
