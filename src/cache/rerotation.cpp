#include "cache/rerotation.h"

#include <algorithm>
#include <numeric>

namespace polyrope {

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

void Rerotation::find_patterns(std::span<const KeyBlock> blocks, const Queries& queries,
                               std::vector<Pattern>& patterns) {
  const Index axes = queries.new_keys.cols();
  pattern_of_block_.clear();
  std::vector<double> distances;
  for (const KeyBlock& block : blocks) {
    distances.resize(block.page_offsets.size() * axes);
    const double* first = queries.coordinates_of_key(block.first_slot);
    for (Index key = 0; key < block.page_offsets.size(); ++key) {
      const double* own = queries.coordinates_of_key(block.first_slot + key);
      for (Index axis = 0; axis < axes; ++axis) distances[key * axes + axis] = own[axis] - first[axis];
    }
    const auto found = std::ranges::find_if(patterns, [&](const Pattern& pattern) {
      return pattern.page_offsets.begin == block.page_offsets.begin &&
             pattern.distances.size() >= distances.size() &&
             std::equal(distances.begin(), distances.end(), pattern.distances.begin());
    });
    pattern_of_block_.push_back(found - patterns.begin());
    if (found == patterns.end()) patterns.push_back({block.page_offsets, distances});
  }
}

kernels::Panels Rerotation::cos_sin_of(const Pattern& pattern) const {
  return kernels::Panels::layout(Type::kF32, 2 * table_->frequencies.cols(), pattern.columns().size(), false)
      .at(cos_sin_.data() + pattern.first_byte);
}

void Rerotation::prepare(Runtime& runtime, const std::shared_ptr<const RotaryTable>& table,
                         std::span<const KeyBlock> blocks, const Queries& queries) {
  fused_ = queries.q.tokens() * queries.group_size <= kernels::kFusedRerotationRows;
  std::vector<Pattern> patterns;
  find_patterns(blocks, queries, patterns);
  const Index table_columns = table->frequencies.cols();
  Index bytes = 0;
  for (Pattern& pattern : patterns) {
    pattern.first_byte = bytes;
    bytes += 2 * table_columns * pattern.columns().size() * Index{sizeof(float)};
  }
  if (table_ && *table == *table_ && patterns == patterns_) return;

  patterns_.clear();  // if growing fails, nothing passes for ready
  cos_sin_.reserve(bytes);
  pairs_.clear();
  unpaired_.resize(table->head_dim);
  std::iota(unpaired_.begin(), unpaired_.end(), 0);
  for (const ChannelPair pair : table->pairs) {
    pairs_.push_back({pair.first, pair.second});
    unpaired_[pair.first] = unpaired_[pair.second] = -1;
  }
  std::erase(unpaired_, -1);
  table_ = table;
  runtime.run(std::ssize(patterns), [&](Worker&, Index index) {
    for (Index column = 0; column < table_columns; ++column) fill_cos_sin(patterns[index], column);
  });
  patterns_ = std::move(patterns);
}

void Rerotation::fill_cos_sin(const Pattern& pattern, Index table_column) {
  const Index axes = table_->axes() / 2;
  const Span columns = pattern.columns();
  double angles[kBlockKeys] = {};
  double* of_keys = angles + (pattern.page_offsets.begin - columns.begin);
  for (Index axis = 0; axis < axes; ++axis) {
    const double frequency = table_->frequencies(axis, table_column);
    if (frequency == 0) continue;
    for (Index key = 0; key < pattern.page_offsets.size(); ++key) {
      of_keys[key] += pattern.distances[key * axes + axis] * frequency;
    }
  }
  float cos_sin[2][kBlockKeys];
  kernels::cos_sin(angles, columns.size(), 1, cos_sin[0], cos_sin[1]);
  kernels::write_rows({cos_sin, Type::kF32, 2, columns.size(), kBlockKeys}, cos_sin_of(pattern),
                      2 * table_column);
}

void Rerotation::apply(Worker& worker, Index head, Index heads, KeyBlock& block) const {
  const Pattern& pattern = patterns_[pattern_of_block_[block.shift]];
  const kernels::RerotationArgs rerotation{.pairs = pairs_,
                                           .unpaired = unpaired_,
                                           .cos_sin = cos_sin_of(pattern),
                                           .first_row = 2 * first_table_column(*table_, head, heads),
                                           .first_column = pattern.columns().begin,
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
