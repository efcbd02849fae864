#include "cache/rerotation.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace polyrope {
namespace {

void list_distances(const KeyBlock& block, const Queries& queries, std::vector<double>& distances) {
  const Index axes = queries.key_coordinates.axes;
  distances.resize(block.page_offsets.size() * axes);
  const double* first = queries.key_coordinates.of(block.first_slot);
  for (Index key = 0; key < block.page_offsets.size(); ++key) {
    const double* own = queries.key_coordinates.of(block.first_slot + key);
    for (Index axis = 0; axis < axes; ++axis) distances[key * axes + axis] = own[axis] - first[axis];
  }
}

/// Walks along a layer's runs, block by block, and lists where their shift changes.
class ShiftChanges {
 public:
  ShiftChanges(std::span<const Run> runs, Index axes)
      : run_(runs.begin()), axes_(axes), end_(run_->page_offsets.size()) {}

  void list(Span slots, std::vector<double>& changes) {
    const auto on_axis = [](const Shift& shift, Index axis) { return shift ? (*shift)[axis] : 0; };
    changes.clear();
    while (end_ < slots.end) {
      const Shift& before = run_++->shift;
      if (end_ > slots.begin && !same_shift(before, run_->shift)) {
        changes.push_back(static_cast<double>(end_ - slots.begin));
        for (Index axis = 0; axis < axes_; ++axis)
          changes.push_back(on_axis(run_->shift, axis) - on_axis(before, axis));
      }
      end_ += run_->page_offsets.size();
    }
  }

 private:
  std::span<const Run>::iterator run_;
  Index axes_;
  /// The slot after the present run.
  Index end_;
};

}  // namespace

std::shared_ptr<const RotaryTable> rerotation_table(const RotaryTable& stored, const RotaryTable& present) {
  auto table = std::make_shared<RotaryTable>(RotaryTable{.head_dim = stored.head_dim, .pairs = stored.pairs});
  table->frequencies.resize(2 * stored.axes(), stored.frequencies.cols());
  table->frequencies.topRows(stored.axes()) = present.frequencies - stored.frequencies;
  table->frequencies.bottomRows(stored.axes()) = stored.frequencies;
  return table;
}

bool Rerotation::is_final(const Convention& convention, const RotaryTable& table) {
  constexpr double kPastAnySequence = 1e15;
  if (!final_tables_) {
    std::vector<RotaryTable> tables{convention.table({.length = kPastAnySequence})};
    for (const LayerGroup& group : convention.layer_groups) {
      tables.push_back(convention.table({.layer = group.layers.front(), .length = kPastAnySequence}));
    }
    final_tables_ = std::move(tables);
  }
  return std::ranges::contains(*final_tables_, table);
}

bool Rerotation::Pattern::covers(const Pattern& other) const {
  return page_offsets.begin == other.page_offsets.begin && page_offsets.end >= other.page_offsets.end &&
         shifts == other.shifts && std::ranges::starts_with(distances, other.distances);
}

kernels::Panels Rerotation::cos_sin_of(const PatternAngles& angles) const {
  return kernels::Panels::layout(Type::kF32, 2 * table_->frequencies.cols(), angles.pattern.columns().size(),
                                 false)
      .at(angles.cos_sin.data());
}

void Rerotation::set_table(const std::shared_ptr<const RotaryTable>& table) {
  table_ = nullptr;  // if growing fails, nothing passes for ready
  pairs_.clear();
  unpaired_.resize(table->head_dim);
  std::iota(unpaired_.begin(), unpaired_.end(), 0);
  for (const ChannelPair pair : table->pairs) {
    pairs_.push_back({pair.first, pair.second});
    unpaired_[pair.first] = unpaired_[pair.second] = -1;
  }
  std::erase(unpaired_, -1);
  table_ = table;
}

void Rerotation::prepare(Runtime& runtime, const std::shared_ptr<const RotaryTable>& table,
                         std::span<const KeyBlock> blocks, std::span<const Run> runs,
                         const Queries& queries) {
  fused_ = queries.q.tokens() * queries.group_size <= kernels::kFusedRerotationRows;
  std::vector<PatternAngles> earlier = std::exchange(angles_, {});
  if (!table_ || *table != *table_) {
    earlier.clear();
    set_table(table);
  }

  const Index axes = queries.key_coordinates.axes;
  const bool frequencies_changed = !table->frequencies.topRows(axes).isZero(0);
  std::vector<PatternAngles> needed;
  std::vector<Index> unfilled;
  ShiftChanges changes(runs, axes);
  Pattern pattern;
  angles_of_block_.assign(blocks.size(), std::nullopt);
  for (const KeyBlock& block : blocks) {
    pattern.page_offsets = block.page_offsets;
    if (frequencies_changed) list_distances(block, queries, pattern.distances);
    changes.list(block.slots(), pattern.shifts);
    if (!frequencies_changed && pattern.shifts.empty()) continue;

    const auto serves = [&](const PatternAngles& angles) { return angles.pattern.covers(pattern); };
    const Index index = std::ranges::find_if(needed, serves) - needed.begin();
    angles_of_block_[block.shift] = index;
    if (index < std::ssize(needed)) continue;
    if (const auto kept = std::ranges::find_if(earlier, serves); kept != earlier.end()) {
      needed.push_back(std::exchange(*kept, {}));
    } else {
      needed.push_back({pattern});
      needed.back().cos_sin = Buffer(cos_sin_of(needed.back()).bytes());
      unfilled.push_back(index);
    }
  }
  runtime.run(std::ssize(unfilled), [&](Worker&, Index task) {
    for (Index column = 0; column < table->frequencies.cols(); ++column)
      fill_cos_sin(needed[unfilled[task]], column);
  });
  angles_ = std::move(needed);
}

void Rerotation::fill_cos_sin(const PatternAngles& to, Index table_column) const {
  const Pattern& pattern = to.pattern;
  const Index axes = table_->axes() / 2, keys = pattern.page_offsets.size();
  const Span columns = pattern.columns();
  double angles[kBlockKeys] = {};
  double* of_keys = angles + (pattern.page_offsets.begin - columns.begin);
  for (auto change = pattern.shifts.begin(); change != pattern.shifts.end(); change += 1 + axes) {
    for (Index axis = 0; axis < axes; ++axis)
      of_keys[static_cast<Index>(*change)] +=
          change[1 + axis] * table_->frequencies(axes + axis, table_column);
  }
  if (!pattern.shifts.empty()) std::partial_sum(of_keys, of_keys + keys, of_keys);
  for (Index axis = 0; axis < axes; ++axis) {
    const double frequency = table_->frequencies(axis, table_column);
    if (frequency == 0) continue;
    for (Index key = 0; key < keys; ++key) of_keys[key] += pattern.distances[key * axes + axis] * frequency;
  }
  float cos_sin[2][kBlockKeys];
  kernels::cos_sin(angles, columns.size(), 1, cos_sin[0], cos_sin[1]);
  kernels::write_rows({cos_sin, Type::kF32, 2, columns.size(), kBlockKeys}, cos_sin_of(to), 2 * table_column);
}

void Rerotation::apply(Worker& worker, Index head, Index heads, KeyBlock& block) const {
  const std::optional<Index> index = angles_of_block_[block.shift];
  if (!index) return;
  const PatternAngles& angles = angles_[*index];
  const kernels::RerotationArgs rerotation{.pairs = pairs_,
                                           .unpaired = unpaired_,
                                           .cos_sin = cos_sin_of(angles),
                                           .first_row = 2 * first_table_column(*table_, head, heads),
                                           .first_column = angles.pattern.columns().begin,
                                           .centre = block.centre};
  if (fused_) {
    block.rerotation = std::construct_at(worker.packed.reserve<kernels::RerotationArgs>(1), rerotation);
    return;
  }
  kernels::Panels copy = kernels::Panels::layout(Type::kF32, block.keys.depth, kBlockKeys);
  copy.data = worker.packed.reserve(copy.bytes());
  copy.zero_padding();
  kernels::rerotate_keys(block.keys, widen(block.page_offsets, kernels::kColumnGroup), rerotation, copy);
  block.keys = copy;
}

}  // namespace polyrope
