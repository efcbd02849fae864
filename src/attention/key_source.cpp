#include "attention/key_source.h"

#include <algorithm>

#include "attention/key_centre.h"

namespace polyrope {

bool KeySource::readable_in_place() const {
  return rotator.changes_nothing() && k.channels() % kernels::kColumnGroup == 0 &&
         v.channels() % kernels::kColumnGroup == 0;
}

KeyBlock KeySource::block_in_place(Span slots, Index group) const {
  return {.keys = {.type = k.type(), .depth = k.channels(), .width = slots.size()},
          .values = {.type = v.type(), .depth = slots.size(), .width = v.channels()},
          .page_offsets = {0, slots.size()},
          .first_slot = slots.begin,
          .in_place = true,
          .key_rows = {nullptr, k.heads(), k.strides().head * size_of(k.type()), group},
          .value_rows = {nullptr, v.heads(), v.strides().head * size_of(v.type()), group}};
}

/// The list is in the order of reading, for prefetching: keys in whole groups, values, the next block's keys.
void KeySource::list_rows(Worker& worker, Index end, KeyBlock& block) const {
  constexpr Index kAhead = kernels::UnpackedRows::kAhead;
  const Span slots = block.slots();
  const std::byte** const key_rows = worker.packed.reserve<const std::byte*>(2 * kBlockKeys + kAhead);
  const std::byte** const value_rows = key_rows + round_up(slots.size(), kernels::kColumnGroup);
  const std::byte** const next_rows = value_rows + slots.size();
  const auto list = [](kernels::ConstRows rows, const std::byte** to) {
    const auto* first = static_cast<const std::byte*>(rows.data);
    const Index stride = rows.stride * size_of(rows.type);
    for (Index row = 0; row < rows.count; ++row) to[row] = first + row * stride;
  };
  for_each_page(slots, 0, [&](Span part, kernels::ConstRows keys, kernels::ConstRows values) {
    list(keys, key_rows + (part.begin - slots.begin));
    list(values, value_rows + (part.begin - slots.begin));
  });
  std::fill(key_rows + slots.size(), value_rows, key_rows[slots.size() - 1]);
  std::fill_n(next_rows, kAhead, next_rows[-1]);
  for_each_page({slots.end, std::min(slots.end + kAhead, end)}, 0,
                [&](Span part, kernels::ConstRows keys, kernels::ConstRows /*values*/) {
                  list(keys, next_rows + (part.begin - slots.end));
                });
  block.key_rows.tokens = key_rows;
  block.value_rows.tokens = value_rows;
}

void KeySource::find_centre(Worker& worker, Index head, Span segment, KeyBlock& block) const {
  const Span slots = centre_sample(block.first_slot, segment);
  const kernels::Rows sample{worker.unpacked.reserve<float>(kCentreSample * k.channels()), Type::kF32,
                             slots.size(), k.channels()};
  for_each_page(slots, head, [&](Span part, kernels::ConstRows keys, kernels::ConstRows /*values*/) {
    kernels::copy_rotated(keys, sample.rows(moved(part, -slots.begin)),
                          rotator.forward(part.begin, head, k.heads()));
  });
  const bool found =
      find_key_centre(sample, rotator.angles().table(), head, k.heads(), block.room_for_centre());
  block.centre = found ? block.room_for_centre() : nullptr;
}

void KeySource::pack(Worker& worker, Index head, const KeyBlock& block) const {
  for_each_page(block.slots(), head, [&](Span part, kernels::ConstRows keys, kernels::ConstRows values) {
    const Index offset = part.begin - block.first_slot;
    pack_keys(worker, keys, rotator.forward(part.begin, head, k.heads()), block.centre, block.keys, offset);
    kernels::write_rows(values, block.values, offset);
  });
}

}  // namespace polyrope
