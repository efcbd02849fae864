#pragma once

#include <optional>

#include "kernels/code_slot.h"
#include "kernels/panels.h"
#include "kernels/turn.h"
#include "runtime/workers.h"

namespace polyrope {

/// The most keys in one block, and in one page of a cache. A tile's scores then fit the second-level cache.
inline constexpr Index kBlockKeys = 256;

/// Consecutive keys of one head, rotated and packed, with their values.
struct KeyBlock {
  static constexpr Index kUnshifted = -1;

  kernels::Panels keys;
  /// Without data, the values are the keys' first channels.
  kernels::Panels values;
  /// The columns of `keys`, and rows of `values`, that count. The others may hold anything.
  Span lanes;
  Index first_slot = 0;
  /// If the keys have moved since they were rotated: the row of Queries::shifts that says how far.
  Index shift = kUnshifted;

  /// A block for these slots, not yet given memory.
  static KeyBlock layout(Type type, Span slots, Index key_width, Index value_width,
                         bool for_onednn = kernels::has_packed_matmul(Type::kF32));
  Index bytes() const { return keys.bytes() + values.bytes(); }
  void place(std::byte* memory) {
    keys.data = memory;
    values.data = memory + keys.bytes();
  }

  /// Where reading the keys begins.
  const std::byte* first_key() const {
    return lanes.begin == 0 ? keys.data : keys.element(0, round_down(lanes.begin, keys.panel_width));
  }
  Span slots() const { return {first_slot, first_slot + lanes.size()}; }
};

/// Room for a block's keys and values as integers, which its tiles share.
struct BlockCodes {
  BlockCodes(kernels::Coding coding, const KeyBlock& block);

  Index bytes() const { return keys.bytes() + (values ? values->bytes() : 0); }
  void place(std::byte* memory) {
    keys.place(memory);
    if (values) values->place(memory + keys.bytes());
  }

  kernels::CodeSlot keys;
  std::optional<kernels::CodeSlot> values;
};

/// Rotates keys, a row for each token, on their way into the lanes from `first_lane` on.
void pack_keys(Worker& worker, kernels::ConstRows keys, kernels::Turn turn, const kernels::Panels& to,
               Index first_lane);

/// Reads the keys in `lanes` back into the worker's scratch, in f32, a row for each token.
kernels::Rows unpack_keys(Worker& worker, const kernels::Panels& keys, Span lanes);

}  // namespace polyrope
