#include "attention/key_block.h"

namespace polyrope {

KeyBlock KeyBlock::layout(Type type, Span slots, Index key_width, Index value_width, bool for_onednn) {
  const Index lanes = round_up(std::max<Index>(slots.size(), 1), kernels::Method::kLargestGranule);
  return {.keys = kernels::Panels::layout(type, key_width, lanes, for_onednn),
          .values = kernels::Panels::layout(type, lanes, value_width, for_onednn),
          .lanes = {0, slots.size()},
          .first_slot = slots.begin};
}

BlockCodes::BlockCodes(kernels::Coding coding, const KeyBlock& block)
    : keys(coding, kernels::Role::kKeys, block.keys, {0, block.keys.depth}, block.lanes) {
  if (block.values.width > 0)
    values.emplace(coding, kernels::Role::kValues, block.values, block.lanes, Span{0, block.values.width});
}

void pack_keys(Worker& worker, kernels::ConstRows keys, kernels::Turn turn, const kernels::Panels& to,
               Index first_lane) {
  // A strip fills whole cache lines of the panel and stays in the first-level cache.
  constexpr Index kStrip = kernels::kColumnGroup;
  auto* memory = worker.unpacked.reserve<float>(kStrip * keys.width);
  for_each_piece({0, keys.count}, kStrip, [&](Span tokens) {
    const kernels::Rows strip{memory, Type::kF32, tokens.size(), keys.width};
    kernels::copy_turned(keys.rows(tokens), strip, turn);
    kernels::write_columns(strip, to, first_lane + tokens.begin);
    turn.cos += tokens.size() * turn.stride;
    turn.sin += tokens.size() * turn.stride;
  });
}

kernels::Rows unpack_keys(Worker& worker, const kernels::Panels& keys, Span lanes) {
  const kernels::Rows rows{worker.rows.reserve<float>(lanes.size() * keys.depth), Type::kF32, lanes.size(),
                           keys.depth};
  kernels::read_columns(keys, lanes, rows);
  return rows;
}

}  // namespace polyrope
