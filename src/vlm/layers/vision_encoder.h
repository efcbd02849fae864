#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "polyrope/convention.h"
#include "polyrope/segment.h"
#include "vlm/layers/block.h"

namespace polyrope::vlm {

/// An image's embeddings, with a row for each token. The first matrix is the decoder's input. Each further
/// one is added after one of the decoder's first layers (DeepStack).
using Features = std::vector<TokenMatrix<>>;

/// The patch merger, or projector: maps the patches of each token to one vector of the decoder's width.
class Merger {
 public:
  /// The norm covers `norm_width` channels: those of a patch, or of all the patches of a token.
  Merger(Weights& weights, const std::string& prefix, const MergerNames& names,
         const Architecture& architecture, Index joined_width, Index norm_width);

  TokenMatrix<> apply(Context& cpu, TokenMatrix<> patches) const;

 private:
  NormWeights norm_;
  std::optional<Linear> hidden_;
  Linear output_;
};

/// A vision transformer. It is immutable, and shareable between threads.
class VisionEncoder {
 public:
  /// `convention` is the encoder's own.
  VisionEncoder(Weights& weights, const Architecture& architecture, Convention convention);

  Index depth() const { return std::ssize(blocks_); }

  /// Encodes one image, tile or step of a video. `patches` has a row a patch, in merge order.
  /// `groups` is Picture::groups.
  Features encode(Context& cpu, const TokenMatrix<>& patches, const Grid& grid, std::span<const Index> groups,
                  Type precision, const std::function<void()>& after_block) const;

 private:
  Convention convention_;
  StackShape shape_;
  Linear patch_projection_;
  /// Learned position embeddings: a square grid of them, row by row. Empty if the model has none.
  TokenMatrix<> positions_;
  Index positions_side_ = 0;
  std::vector<Block> blocks_;
  std::vector<int> full_attention_blocks_;
  std::vector<int> deepstack_blocks_;
  std::vector<Merger> mergers_;  // the main one, then one for each deepstack block
};

}  // namespace polyrope::vlm
