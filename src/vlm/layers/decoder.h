#pragma once

#include <vector>

#include "vlm/layers/block.h"

namespace polyrope::vlm {

/// The weights of a language model. ModelRunner runs them.
struct Decoder {
  Linear embeddings;
  /// Shares the embeddings' memory if they are tied.
  Linear head;
  std::vector<Block> layers;
  NormWeights final_norm;
  /// What each generated token reads: the layers' projections and the head.
  std::size_t bytes = 0;
};

Decoder load_decoder(Weights& weights, const Architecture& architecture);

}  // namespace polyrope::vlm
