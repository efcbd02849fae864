#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "polyrope/vlm/prompt.h"
#include "vlm/layers/block.h"
#include "vlm/layers/merger.h"

namespace polyrope::vlm {

/// An image's embeddings, with a row for each token. The first matrix is the decoder's input. Each further
/// one is added after one of the decoder's first layers (DeepStack).
using Features = std::vector<TokenMatrix<>>;

/// A vision transformer. It is immutable, and shareable between threads.
class VisionEncoder {
 public:
  /// `convention` is the encoder's own.
  VisionEncoder(Weights& weights, const Architecture& architecture, Convention convention);

  Index depth() const { return std::ssize(blocks_); }

  /// Encodes images, tiles or steps of a video as one packed batch, in which none sees another.
  std::vector<Features> encode(Context& cpu, std::span<const Picture* const> images, Type precision,
                               const std::function<void()>& after_block) const;

 private:
  /// The patches' first hidden states, with the tokens in `order`.
  void embed(Context& cpu, const Picture& image, std::span<const Index> order,
             const Eigen::Ref<const Coordinates>& coordinates, Rows hidden) const;

  Convention convention_;
  Index width_;
  Linear patch_projection_;
  /// Learned position embeddings: a square grid of them, row by row. Empty if the model has none.
  TokenMatrix<> positions_;
  Index positions_side_ = 0;
  bool align_corners_;
  std::vector<Block> blocks_;
  std::vector<int> full_attention_blocks_;
  std::vector<int> deepstack_blocks_;
  std::optional<NormWeights> final_norm_;
  std::vector<Merger> mergers_;  // the main one, then one for each deepstack block
};

}  // namespace polyrope::vlm
