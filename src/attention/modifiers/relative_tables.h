#pragma once

#include <vector>

#include "attention/key_block.h"
#include "polyrope/encodings.h"

namespace polyrope {

/// The vectors lie in blocks as keys and values do, an entry for each offset from `first_offset` up.
struct RelativePositions::Tables {
  /// An offset is the key's slot minus the query's.
  Index first_offset = 0;
  Shape key_shape;
  /// 0: there are no values.
  Index value_width = 0;
  /// Transformer-XL's u and v, a row for each query head. Shaw has none.
  TokenMatrix<float> content_bias, position_bias;
  std::vector<KeyBlock> blocks;
  std::vector<Buffer> memory;

  static const Tables& of(const RelativePositions& positions) { return *positions.tables_; }

  Index entries() const { return key_shape.tokens; }
  const KeyBlock& block_of(Index key_head, Index entry) const {
    return blocks[key_head % key_shape.heads * divide_up(entries(), kBlockKeys) + entry / kBlockKeys];
  }

  /// Throws unless the tables suit these tensors and this mask.
  void require_fit(ConstView q, Index key_heads, Index value_channels, bool causal) const;
};

}  // namespace polyrope
