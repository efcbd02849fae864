#include "cache/step.h"

#include <algorithm>
#include <bit>

#include "base/require.h"
#include "cache/positions.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

Layer& layer_of(CacheLayer layer) {
  std::vector<Layer>& layers = KvCache::State::of(*layer.cache).layers;
  require(layer.index >= 0 && layer.index < std::ssize(layers), "there is no layer {} in a cache of {}",
          layer.index, layers.size());
  return layers[layer.index];
}

/// Coordinates in recycled memory.
struct CoordinateList {
  CoordinateList(Index rows, Index columns, std::pmr::memory_resource* memory)
      : values(rows * columns, memory), matrix(values.data(), rows, columns) {}

  std::pmr::vector<double> values;
  Eigen::Map<Coordinates> matrix;
};

}  // namespace

Step::Step(Runtime& cpu, const Qkv& in, const BatchEntry& entry, const Results& results,
           const AttendOptions& options)
    : cpu_(cpu),
      in_(in),
      angles_(*entry.angles),
      cache_(KvCache::State::of(*entry.cache.cache)),
      layer_(layer_of(entry.cache)),
      slots_(moved({0, in.k.tokens()}, count_tokens(layer_.runs))),
      queries_(in, angles_, slots_.end, results, options, &cpu.lists),
      stored_table_(layer_.runs.empty() ? std::make_shared<RotaryTable>(angles_.table()) : layer_.table),
      draft_(&cpu.lists),
      blocks_(&cpu.lists) {
  require_fitting_angles(cache_, entry.cache.index, slots_, angles_);
}

void Step::append() {
  const CacheOptions& options = cache_.options;
  cache_.sequence.reserve(slots_.end);
  draft_ = draft_of(layer_.runs, &cpu_.lists);
  compact(cpu_, draft_, options);

  // New keys join the last run, under its shift. So a stream that shifts at every step still has few runs.
  const Shift shift = draft_.empty() ? nullptr : draft_.back().shift;
  const Rotator rotator(angles_as_stored(), &cpu_.lists);
  std::pmr::vector<WriteSlot> write_slots(&cpu_.lists);
  extend(draft_, options, slots_.size(), shift, write_slots);
  cpu_.run(std::ssize(write_slots) * options.heads, [&](Worker& worker, Index task) {
    const WriteSlot& write_slot = write_slots[task / options.heads];
    const Index head = task % options.heads;
    pack_keys(worker, rows_of_head(in_.k, head).rows(write_slot.tokens),
              rotator.forward(write_slot.tokens.begin, head, options.heads), write_slot.page->keys(head),
              write_slot.first_offset);
    if (options.latent) return;
    kernels::write_rows(rows_of_head(in_.v, head).rows(write_slot.tokens), write_slot.page->values(head),
                        write_slot.first_offset);
  });

  quantize_old_pages(cpu_, draft_, options);
  layer_.runs.reserve(std::bit_ceil(draft_.size()));
}

/// The new tokens' angles under the layer's table, and before the last run's shift.
const Angles& Step::angles_as_stored() {
  const bool shifted = !draft_.empty() && draft_.back().shift;
  if (!shifted && angles_.table() == *stored_table_) return angles_;
  CoordinateList unshifted(angles_.tokens(), stored_table_->axes(), &cpu_.lists);
  unshifted.matrix = angles_.coordinates();
  if (shifted) unshifted.matrix.rowwise() -= *draft_.back().shift;
  cache_.scratch.new_keys.assign(stored_table_, unshifted.matrix);
  return cache_.scratch.new_keys;
}

void Step::plan(Schedule& schedule) {
  if (in_.q.tokens() == 0) return;
  queries_.cached_coordinates = cache_.sequence.coordinates().data();
  list_blocks();
  if (angles_.table() == *stored_table_) {
    measure_shifts();
  } else {
    retune_keys();
  }
  for (Index head = 0; head < cache_.options.heads; ++head) {
    schedule.add({&queries_,
                  {0, in_.q.tokens()},
                  head,
                  std::span(blocks_).subspan(head * draft_.size(), draft_.size())});
  }
}

void Step::list_blocks() {
  blocks_.reserve(cache_.options.heads * draft_.size());
  for (Index head = 0; head < cache_.options.heads; ++head) {
    Index slot = 0;
    for (const Run& run : draft_) {
      blocks_.push_back({run.page->keys(head), run.page->values(head), run.page_offsets, slot});
      slot += run.page_offsets.size();
    }
  }
}

/// Gives the queries the angles of each shift, and the blocks their rows in them.
void Step::measure_shifts() {
  const Index runs = std::ssize(draft_);
  CoordinateList shifts(runs, stored_table_->axes(), &cpu_.lists);
  Index count = 0;
  for (Index index = 0; index < runs; ++index) {
    const Shift& shift = draft_[index].shift;
    if (!shift) continue;
    if (index == 0 || !same_shift(shift, draft_[index - 1].shift)) shifts.matrix.row(count++) = *shift;
    for (Index head = 0; head < cache_.options.heads; ++head) blocks_[head * runs + index].shift = count - 1;
  }
  if (count == 0) return;
  cache_.scratch.shifts.assign(stored_table_, shifts.matrix.topRows(count));
  queries_.shifts.emplace(cache_.scratch.shifts, &cpu_.lists);
}

/// The frequencies have changed with the length. Points the blocks at copies of the keys that are rotated on
/// to the present ones, by position x new frequency - stored position x stored frequency.
void Step::retune_keys() {
  const Index axes = stored_table_->axes();
  auto table = std::make_shared<RotaryTable>(angles_.table());
  table->frequencies.conservativeResize(2 * axes, Eigen::NoChange);
  table->frequencies.bottomRows(axes) = -stored_table_->frequencies;
  table->gain /= stored_table_->gain;

  Coordinates both(slots_.end, 2 * axes);
  both.topLeftCorner(slots_.begin, axes) = cache_.sequence.coordinates().topRows(slots_.begin);
  both.bottomLeftCorner(slots_.size(), axes) = angles_.coordinates();
  both.rightCols(axes) = both.leftCols(axes);
  for (Index index = 0; index < std::ssize(draft_); ++index) {
    const Span slots = blocks_[index].slots();
    if (draft_[index].shift)
      both.block(slots.begin, axes, slots.size(), axes).rowwise() -= *draft_[index].shift;
  }
  // The layers of one pass mostly need the same angles.
  Angles& angles = cache_.scratch.retuning;
  if (angles.tokens() != slots_.end || angles.table() != *table || angles.coordinates() != both) {
    angles.assign(table, both);
  }

  const Rotator rotator(angles, &cpu_.lists);
  const auto layout = kernels::Panels::layout(Type::kF32, cache_.options.head_dim, kBlockKeys);
  std::byte* memory = retuned_keys_.reserve(std::ssize(blocks_) * layout.bytes());
  cpu_.run(std::ssize(blocks_), [&](Worker& worker, Index index) {
    KeyBlock& block = blocks_[index];
    const kernels::Rows keys = unpack_keys(worker, block.keys, block.page_offsets);
    block.keys = layout.at(memory + index * layout.bytes());
    pack_keys(worker, keys,
              rotator.forward(block.first_slot, index / std::ssize(draft_), cache_.options.heads), block.keys,
              block.page_offsets.begin);
  });
}

void Step::commit() noexcept {
  layer_.runs.assign(draft_.begin(), draft_.end());
  layer_.table = stored_table_;
  record_positions(cache_, slots_, angles_);
}

}  // namespace polyrope
