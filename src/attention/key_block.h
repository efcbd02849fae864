#pragma once

#include <optional>

#include "kernels/panels.h"
#include "kernels/quant/quant_cache.h"
#include "kernels/rope.h"
#include "runtime/worker.h"

namespace polyrope {

/// The most keys in one block, and in one page of a cache. A tile's scores then fit the second-level cache.
inline constexpr Index kBlockKeys = 256;

/// Consecutive keys of one head, rotated and packed, with their values.
struct KeyBlock {
  static constexpr Index kUnshifted = -1;

  kernels::Panels keys;
  /// Without data, the values are the keys' first channels, as in latent attention.
  kernels::Panels values;
  /// The columns of `keys`, and rows of `values`, that hold this block's tokens. The others may hold
  /// anything.
  Span page_offsets;
  Index first_slot = 0;
  /// If the keys have moved since they were rotated: the row of Queries::shifts that says how far.
  Index shift = kUnshifted;

  /// A block for these slots, not yet given memory.
  static KeyBlock layout(Type type, Span slots, Index key_width, Index value_width,
                         bool for_onednn = kernels::cpu_features().avx512);
  Index bytes() const { return keys.bytes() + values.bytes(); }
  void place(std::byte* memory) {
    keys.data = memory;
    values.data = memory + keys.bytes();
  }

  /// Where reading the keys begins.
  const std::byte* first_key() const {
    return page_offsets.begin == 0 ? keys.data
                                   : keys.element(0, round_down(page_offsets.begin, keys.panel_width));
  }
  Span slots() const { return {first_slot, first_slot + page_offsets.size()}; }
};

/// Room for a block's keys and values as integers, which its tiles share.
struct QuantizedBlock {
  QuantizedBlock(kernels::QuantScheme scheme, const KeyBlock& block);

  Index bytes() const { return keys.bytes() + (values ? values->bytes() : 0); }
  void place(std::byte* memory) {
    keys.place(memory);
    if (values) values->place(memory + keys.bytes());
  }

  kernels::QuantCache keys;
  std::optional<kernels::QuantCache> values;
};

/// Rotates keys, a row for each token, on their way into the columns from `first_offset` on.
void pack_keys(Worker& worker, kernels::ConstRows keys, const kernels::RotationArgs& rotation,
               const kernels::Panels& to, Index first_offset);

/// Reads some columns of packed keys back into the worker's scratch, in f32, a row for each token.
kernels::Rows unpack_keys(Worker& worker, const kernels::Panels& keys, Span page_offsets);

}  // namespace polyrope
