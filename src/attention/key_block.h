#pragma once

#include <optional>

#include "kernels/gemm/args.h"
#include "kernels/panels.h"
#include "kernels/quant/quant_cache.h"
#include "kernels/rerotate.h"
#include "kernels/rope.h"
#include "runtime/worker.h"

namespace polyrope {

/// The most keys in one block, and in one page of a cache. A tile's scores then fit the second-level cache.
inline constexpr Index kBlockKeys = 256;

/// Consecutive keys of one head, rotated and packed, with their values.
struct KeyBlock {
  static constexpr Index kUnshifted = -1;

  kernels::Panels keys;
  /// Without a width, the values are the keys' first channels, as in latent attention.
  kernels::Panels values;
  /// The columns of `keys`, and rows of `values`, that hold this block's tokens. The others may hold
  /// anything.
  Span page_offsets;
  Index first_slot = 0;
  /// If the keys have moved since they were rotated: the row of Queries::shifts that says how far.
  Index shift = kUnshifted;
  /// If set, this has been subtracted from each key: see key_centre.h.
  const float* centre = nullptr;
  /// If set, the product with the queries rotates each key further, and adds the centre back itself.
  const kernels::RerotationArgs* rerotation = nullptr;
  /// A block that is read in place covers all key heads. Its panels give only a type, and these say where it
  /// is.
  bool in_place = false;
  kernels::UnpackedRows key_rows;
  kernels::UnpackedRows value_rows;

  /// A block for these slots, not yet given memory.
  static KeyBlock layout(Type type, Span slots, Index key_width, Index value_width,
                         bool for_onednn = kernels::cpu_features().avx512);
  /// With room for a centre after the keys and values.
  Index bytes() const {
    return keys.bytes() + values.bytes() + round_up(keys.depth * Index{sizeof(float)}, kCacheLine);
  }
  void place(std::byte* memory) {
    keys.data = memory;
    values.data = memory + keys.bytes();
  }
  float* room_for_centre() const { return reinterpret_cast<float*>(values.data + values.bytes()); }

  /// Where reading the keys begins.
  const std::byte* first_key() const {
    return page_offsets.begin == 0 ? keys.data
                                   : keys.element(0, round_down(page_offsets.begin, keys.panel_width));
  }
  bool latent() const { return values.width == 0; }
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

/// Rotates keys, a row for each token, and subtracts any centre, on their way into the columns from
/// `first_offset` on. It stops at a key with a finite channel further than `reach` from the centre, and
/// returns how many it has packed.
Index pack_keys(Worker& worker, kernels::ConstRows keys, const kernels::RotationArgs& rotation,
                const float* centre, const kernels::Panels& to, Index first_offset,
                std::optional<float> reach = {});

/// Reads some columns of packed keys back into f32 rows, one for each token, and adds any centre.
void unpack_keys(const kernels::Panels& keys, const float* centre, Span page_offsets, kernels::Rows to);

}  // namespace polyrope
