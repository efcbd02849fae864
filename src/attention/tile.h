#pragma once

#include <functional>
#include <span>

#include "attention/key_block.h"
#include "attention/queries.h"

namespace polyrope {

/// Gives a block its keys in the worker's scratch, where they last until the next call.
using PrepareBlock = std::function<void(Worker&, Index key_head, KeyBlock&)>;

/// Some tokens' queries against blocks of one key head. Under grouped-query attention (GQA) the heads that
/// share that key head share the tile, a row for each token and head, so each key is read once for the whole
/// group.
struct Tile {
  const Queries* queries = nullptr;
  Span tokens;
  Index key_head = 0;
  /// In slot order.
  std::span<const KeyBlock> blocks;
  /// One for each block, or none.
  std::span<QuantizedBlock> quantized;
  kernels::RowPrefetcher* prefetcher = nullptr;
  /// If set, this is called on a copy of each block just before the tile reads it.
  const PrepareBlock* prepare = nullptr;
  /// Of the parts of a tile whose keys are split, one alone counts the learned sinks.
  bool counts_sinks = true;

  bool in_place() const { return !blocks.empty() && blocks.front().in_place; }
  Index rows() const { return tokens.size() * queries->group_size; }
  /// This tile's part of the call's results.
  Results results() const { return queries->results.part(tokens, queries->group_of(key_head)); }
};

/// How one key head's queries are cut into tiles.
struct Tiling {
  /// The tokens in a tile.
  Index tokens = 1;
  /// The type in which keys and values are best packed for these tiles.
  Type packed_type = Type::kF32;
  /// The integers in which the tiles share their blocks, if any.
  std::optional<kernels::QuantScheme> scheme;
};

Tiling tiling_of(const kernels::Gemm& gemm, const Queries& queries, Index tokens, Index keys);

/// The tile loop, as in FlashAttention, for every precision, mask and kind of key.
void attend_tile(Worker& worker, const Tile& tile, const Results& results);

}  // namespace polyrope
