#include "cache/step.h"

#include <algorithm>
#include <bit>

#include "base/require.h"
#include "cache/append.h"
#include "cache/positions.h"
#include "cache/repack.h"

namespace polyrope {
namespace {

Layer& layer_of(CacheLayer layer) {
  std::vector<Layer>& layers = KvCache::State::of(*layer.cache).layers;
  require(layer.index >= 0 && layer.index < std::ssize(layers), "there is no layer {} in a cache of {}",
          layer.index, layers.size());
  return layers[layer.index];
}

bool is_short(const Run& run) { return run.page_offsets.size() < kBlockKeys / 4; }

/// Whether a run joins the block of the one before it. In a `fragmented` layer, short runs do even if their
/// shifts differ, since rotating each key costs less than a product for each run.
bool share_a_block(const Run& before, const Run& run, bool fragmented) {
  return before.page == run.page && before.centres == run.centres &&
         before.page_offsets.end == run.page_offsets.begin &&
         (same_shift(before.shift, run.shift) || (fragmented && is_short(before) && is_short(run)));
}

/// Coordinates in recycled memory, zero at first.
struct CoordinateList {
  CoordinateList(Index rows, Index columns, std::pmr::memory_resource* memory)
      : values(rows * columns, 0.0, memory), matrix(values.data(), rows, columns) {}

  std::pmr::vector<double> values;
  Eigen::Map<Coordinates> matrix;
};

}  // namespace

Step::Step(Runtime& runtime, const Qkv& in, const BatchEntry& entry, const Results& results,
           const AttendOptions& options)
    : runtime_(runtime),
      in_(in),
      cache_(KvCache::State::of(*entry.cache.cache)),
      layer_(layer_of(entry.cache)),
      slots_(moved({0, in.k.tokens()}, count_tokens(layer_.runs))),
      angles_(entry.angles ? *entry.angles : stand_in_angles(cache_, slots_)),
      key_norm_(options.key_norm),
      queries_(make_queries(entry, results, options)),
      stored_table_(layer_.runs.empty() ? std::make_shared<RotaryTable>(angles_.table()) : layer_.table),
      draft_(&runtime.lists),
      blocks_(&runtime.lists),
      run_of_block_(&runtime.lists) {
  require(entry.angles || !queries_.reads_coordinates(), "a reach, or ALiBi over coordinates, needs angles");
  require_fitting_angles(cache_, entry.cache.index, slots_, angles_);
  if (cache_.options.latent)
    require_latent_unchanged(angles_.table(), cache_.options.value_dim, key_norm_.has_value());
}

Queries Step::make_queries(const BatchEntry& entry, const Results& results,
                           const AttendOptions& options) const {
  const Angles& angles = angles_of_queries(in_, angles_, options);
  require(angles.table().axes() == cache_.sequence.coordinates().cols(),
          "the angles come from another convention than the cache's, '{}'",
          cache_.sequence.convention().name);
  cache_.sequence.reserve(slots_.end);  // its coordinates then stay where they are
  const KeyCoordinates coordinates{cache_.sequence.coordinates().data(), slots_.begin,
                                   angles_.coordinates().data(), angles.table().axes()};
  const KeySide keys = cached_key_side(in_, slots_.end, coordinates, entry.mask, entry.key_bias, options);
  return {in_.q, angles, angles.tokens() - in_.q.tokens(), keys, results, options, &runtime_.lists};
}

void Step::append() {
  draft_ = draft_of(layer_.runs, &runtime_.lists);
  if (table_has_changed_ &&
      cache_.scratch.rerotation.is_final(cache_.sequence.convention(), angles_.table())) {
    store_under_present_table();
  }
  compact(runtime_, draft_, cache_.options, *stored_table_);
  // New keys join the last run under its shift, so that a stream that shifts at every step still has few
  // runs.
  const Rotator rotator(angles_as_stored(), &runtime_.lists, key_norm_);
  append_tokens(runtime_, draft_, cache_.options,
                {.k = in_.k,
                 .v = in_.v,
                 .table = *stored_table_,
                 .rotator = &rotator,
                 .shift = draft_.empty() ? nullptr : draft_.back().shift,
                 .mask = &queries_.mask,
                 .whole_layer = true});
  quantize_old_pages(runtime_, draft_, cache_.options);
  layer_.runs.reserve(std::bit_ceil(draft_.size()));
}

/// Rewrites the layer's keys, which rounds them once more. That happens at most once, since the table is
/// final.
void Step::store_under_present_table() {
  const Index axes = stored_table_->axes();
  Coordinates with_shifts = Coordinates::Zero(slots_.begin, 2 * axes);
  with_shifts.leftCols(axes) = cache_.sequence.coordinates().topRows(slots_.begin);
  Index slot = 0;
  for (const Run& run : draft_) {
    if (run.shift) with_shifts.block(slot, axes, run.page_offsets.size(), axes).rowwise() = *run.shift;
    slot += run.page_offsets.size();
  }
  const Angles angles(rerotation_table(*stored_table_, angles_.table()), with_shifts);
  const Rotator rerotation(angles, &runtime_.lists);
  stored_table_ = std::make_shared<RotaryTable>(angles_.table());
  table_has_changed_ = false;
  draft_ = repacked(runtime_, draft_, cache_.options, *stored_table_, &rerotation);
}

/// The new tokens' angles under the layer's table, and before the last run's shift.
const Angles& Step::angles_as_stored() {
  const bool shifted = !draft_.empty() && draft_.back().shift;
  if (!shifted && !table_has_changed_) return angles_;
  CoordinateList unshifted(angles_.tokens(), stored_table_->axes(), &runtime_.lists);
  unshifted.matrix = angles_.coordinates();
  if (shifted) unshifted.matrix.rowwise() -= *draft_.back().shift;
  cache_.scratch.new_keys.assign(stored_table_, unshifted.matrix);
  return cache_.scratch.new_keys;
}

void Step::plan(Schedule& schedule) {
  if (in_.q.tokens() == 0) return;
  const bool mixes_shifts = list_blocks();
  table_has_changed_ || mixes_shifts ? plan_rerotation() : measure_shifts();

  // Each segment has tiles of its own, so that nothing of one, not even NaN, reaches another.
  const MaskRows& mask = queries_.mask;
  for (Index head = 0; head < cache_.options.heads; ++head) {
    const auto blocks = std::span(blocks_).subspan(head * run_of_block_.size(), run_of_block_.size());
    const auto block_at = [&](Index slot) {
      return std::ranges::lower_bound(blocks, slot, {}, &KeyBlock::first_slot);
    };
    for (Index segment = mask.segment_of(mask.slot_of(0)); segment < mask.segments(); ++segment) {
      const Span keys = mask.keys_of_segment(segment);
      schedule.add({.queries = &queries_,
                    .tokens = mask.queries_of_segment(segment),
                    .key_head = head,
                    .blocks = {block_at(keys.begin), block_at(keys.end)},
                    .prepare = rerotate_ ? &rerotate_ : nullptr});
    }
  }
}

/// Returns whether some block has keys of several shifts.
bool Step::list_blocks() {
  const MaskRows& mask = queries_.mask;
  blocks_.reserve(cache_.options.heads * draft_.size());
  run_of_block_.reserve(draft_.size());
  constexpr Index kManyShortRuns = 8;
  const bool fragmented = std::ranges::count_if(draft_, is_short) >= kManyShortRuns;
  bool mixes_shifts = false;
  Index slot = 0;
  for (const Run& run : draft_) {
    for (Span rest = run.page_offsets; !rest.empty();) {
      const Span segment = mask.keys_of_segment(mask.segment_of(slot));
      const Index count = std::min(rest.size(), segment.end - slot);
      if (slot > segment.begin && rest == run.page_offsets &&
          share_a_block(*std::prev(&run), run, fragmented)) {
        blocks_.back().page_offsets.end += count;
        mixes_shifts = mixes_shifts || !same_shift(run_of_block_.back()->shift, run.shift);
      } else {
        blocks_.push_back({.page_offsets = {rest.begin, rest.begin + count}, .first_slot = slot});
        run_of_block_.push_back(&run);
      }
      rest.begin += count;
      slot += count;
    }
  }

  const Index per_head = std::ssize(run_of_block_);
  blocks_.resize(cache_.options.heads * per_head);
  for (Index index = 0; index < std::ssize(blocks_); ++index) {
    const Index head = index / per_head;
    const Run& run = *run_of_block_[index % per_head];
    blocks_[index] = {.keys = run.page->keys(head),
                      .values = run.page->values(head),
                      .page_offsets = blocks_[index % per_head].page_offsets,
                      .first_slot = blocks_[index % per_head].first_slot,
                      .centre = run.centre(head)};
  }
  return mixes_shifts;
}

/// Gives the queries the angles of each shift, and the blocks their rows in them.
void Step::measure_shifts() {
  const Index per_head = std::ssize(run_of_block_);
  CoordinateList shifts(per_head, stored_table_->axes(), &runtime_.lists);
  Index count = 0;
  for (Index index = 0; index < per_head; ++index) {
    const Shift& shift = run_of_block_[index]->shift;
    if (!shift) continue;
    if (index == 0 || !same_shift(shift, run_of_block_[index - 1]->shift))
      shifts.matrix.row(count++) = *shift;
    for (Index head = 0; head < cache_.options.heads; ++head)
      blocks_[head * per_head + index].shift = count - 1;
  }
  if (count == 0) return;
  cache_.scratch.shifts.assign(stored_table_, shifts.matrix.topRows(count));
  queries_.shifts.emplace(cache_.scratch.shifts, &runtime_.lists);
}

/// As measure_shifts(), but each block has an angle of its own, and its keys are re-rotated as they are read.
void Step::plan_rerotation() {
  const Index per_head = std::ssize(run_of_block_);
  const Index axes = stored_table_->axes();
  CoordinateList first_keys(per_head, 2 * axes, &runtime_.lists);
  for (Index index = 0; index < per_head; ++index) {
    std::copy_n(queries_.key_coordinates.of(blocks_[index].first_slot), axes,
                first_keys.matrix.row(index).data());
    if (const Shift& shift = run_of_block_[index]->shift) first_keys.matrix.row(index).tail(axes) = *shift;
    for (Index head = 0; head < cache_.options.heads; ++head) blocks_[head * per_head + index].shift = index;
  }
  const auto table = rerotation_table(*stored_table_, angles_.table());
  cache_.scratch.shifts.assign(table, first_keys.matrix);
  queries_.shifts.emplace(cache_.scratch.shifts, &runtime_.lists);

  cache_.scratch.rerotation.prepare(runtime_, table, std::span(blocks_).first(per_head), draft_, queries_);
  rerotate_ = [this](Worker& worker, Index head, KeyBlock& block) {
    cache_.scratch.rerotation.apply(worker, head, cache_.options.heads, block);
  };
}

void Step::commit() noexcept {
  layer_.runs.assign(draft_.begin(), draft_.end());
  layer_.table = stored_table_;
  record_positions(cache_, slots_, angles_);
}

}  // namespace polyrope
