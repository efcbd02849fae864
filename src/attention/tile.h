#pragma once

#include <functional>
#include <span>

#include "attention/key_block.h"
#include "attention/queries.h"

namespace polyrope {

using PackBlock = std::function<void(Worker&, Index key_head, KeyBlock&)>;

/// Some tokens' queries against blocks of one key head. The heads that share that key head share the tile,
/// a row for each token and head, so each key is read once per group.
struct Tile {
  const Queries* queries = nullptr;
  Span tokens;
  Index key_head = 0;
  /// In slot order.
  std::span<const KeyBlock> blocks;
  /// One for each block, or none.
  std::span<BlockCodes> codes;
  kernels::Upcoming* upcoming = nullptr;
  /// If set, the blocks have no memory yet, and this packs each into the worker's scratch as its turn comes.
  const PackBlock* pack = nullptr;

  Index rows() const { return tokens.size() * queries->group_size; }
  /// This tile's part of the call's results.
  Results results() const { return queries->results.part(tokens, queries->group_of(key_head)); }
};

/// How one key head's queries are cut into tiles.
struct Tiling {
  /// In a tile.
  Index tokens = 1;
  /// The integers that the tiles share their blocks in, if any.
  std::optional<kernels::Coding> coding;
};

Tiling tiling_of(const kernels::Multiplier& multiplier, const Queries& queries, Index tokens, Index keys);

/// int8 runs on shared codes alone.
Type tile_precision(const Queries& queries, bool shares_codes);

/// The tile loop, for every precision, mask and kind of key.
void attend_tile(Worker& worker, const Tile& tile, const Results& results);

}  // namespace polyrope
