#include "attention/key_block.h"

#include "attention/key_centre.h"
#include "kernels/centre.h"

namespace polyrope {

KeyBlock KeyBlock::layout(Type type, Span slots, Index key_width, Index value_width, bool for_onednn) {
  const Index tokens = round_up(std::max<Index>(slots.size(), 1), kernels::kOneDnnPadding.columns);
  return {.keys = kernels::Panels::layout(type, key_width, tokens, for_onednn),
          .values = kernels::Panels::layout(type, tokens, value_width, for_onednn),
          .page_offsets = {0, slots.size()},
          .first_slot = slots.begin};
}

QuantizedBlock::QuantizedBlock(kernels::QuantScheme scheme, const KeyBlock& block)
    : keys(scheme, kernels::Role::kKeys, block.keys, {0, block.keys.depth}, block.page_offsets) {
  if (block.values.width > 0)
    values.emplace(scheme, kernels::Role::kValues, block.values, block.page_offsets,
                   Span{0, block.values.width});
}

Index pack_keys(Worker& worker, kernels::ConstRows keys, const kernels::RotationArgs& rotation,
                const float* centre, const kernels::Panels& to, Index first_offset,
                std::optional<float> reach) {
  // A strip fills whole cache lines of the panel and stays in the first-level cache.
  constexpr Index kStrip = kernels::kColumnGroup;
  auto* memory = worker.unpacked.reserve<float>(kStrip * keys.width);
  for (Index first = 0; first < keys.count; first += kStrip) {
    const Index count = std::min(kStrip, keys.count - first);
    kernels::Rows strip{memory, Type::kF32, count, keys.width};
    kernels::copy_rotated(keys.rows({first, first + count}), strip, rotation.from_row(first));
    add_centre(strip, centre, -1);
    while (reach && kernels::largest_finite_magnitude(strip) > *reach) --strip.count;
    kernels::write_columns(strip, to, first_offset + first);
    if (strip.count < count) return first + strip.count;
  }
  return keys.count;
}

void unpack_keys(const kernels::Panels& keys, const float* centre, Span page_offsets, kernels::Rows to) {
  kernels::read_columns(keys, page_offsets, to);
  add_centre(to, centre, 1);
}

}  // namespace polyrope
