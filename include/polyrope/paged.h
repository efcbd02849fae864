// Attention over a KV cache that the caller owns, read in place: PagedAttention's blocks and block tables.
#pragma once

#include <cstdint>
#include <span>

#include "polyrope/attention.h"

namespace polyrope {

/// One layer's pool of blocks, borrowed. A contiguous cache is one block, or one for each sequence.
struct PagedCache {
  /// Block 0, as [token, head, channel] in f32, bf16 or f16. Its tokens are the block size.
  View k;
  View v;
  Index blocks = 1;
  /// From one block to the next, in elements. 0: each follows the last with no gap.
  Index k_block_stride = 0;
  Index v_block_stride = 0;
};

/// One sequence of a ragged batch.
struct PagedSequence {
  /// The blocks that hold its tokens, in order. Entries past those that `keys` needs are not read, and -1 may
  /// stand for a block that has left a sliding window.
  std::span<const std::int32_t> block_table;
  /// Its tokens in the cache, the new ones included.
  Index keys = 0;
  /// Its tokens in q, which stand in its last slots.
  Index queries = 1;
  /// If set, these take the place of the call's own for this sequence.
  const Mask* mask = nullptr;
  std::span<const float> key_bias;
  /// Those of all its keys, as [token, axis]. Only a reach and ALiBi over coordinates need them.
  std::span<const double> coordinates;
};

/// Rotates new keys, and writes them and their values to the caller's slots (the slot mapping). A slot is
/// block x block size + offset, and -1 skips a token. Where the values lie within the keys, as in latent
/// attention, leave `v` empty. Stored keys never change, so angles whose frequencies have followed their
/// length are refused: fix TableOptions::length.
void append(Context& cpu, ConstView k, ConstView v, const Angles& angles, const PagedCache& cache,
            std::span<const std::int64_t> slots, const AppendOptions& options = {});
/// The same with no rotation.
void append(Context& cpu, ConstView k, ConstView v, const PagedCache& cache,
            std::span<const std::int64_t> slots, const AppendOptions& options = {});

/// Attention of unrotated queries over the rotated keys in the cache, which it does not change. q holds each
/// sequence's queries, one sequence after another, and `angles` covers q. Several queries of one sequence
/// need a mask to be stated. Each sequence gets the bits that it would get alone.
void attend(Context& cpu, ConstView q, const Angles& angles, const PagedCache& cache,
            std::span<const PagedSequence> batch, View out, const AttendOptions& options = {});
/// The same for queries that are rotated already.
void attend(Context& cpu, ConstView q, const PagedCache& cache, std::span<const PagedSequence> batch,
            View out, const AttendOptions& options = {});

}  // namespace polyrope
