#include "attention/modifiers/relative.h"

#include <algorithm>

#include "kernels/softmax.h"

namespace polyrope {
namespace {

Eigen::Map<Eigen::ArrayXf> floats_of(kernels::Rows rows, Index row, Span columns) {
  return {static_cast<float*>(rows.at(row, columns.begin)), columns.size()};
}

}  // namespace

RelativeModifier::RelativeModifier(Worker& worker, const Tile& tile, const kernels::GemmPlan& plan)
    : worker_(worker),
      tile_(tile),
      plan_(plan),
      tables_(RelativePositions::Tables::of(*tile.queries->relative)) {}

void RelativeModifier::prepare_queries(kernels::Rows q, const float* factors, const float* scales) {
  scales_ = scales;
  const kernels::Rows copy = plan_.matrix(worker_.relative_rows, Type::kF32, q.width);
  kernels::convert(q, copy);
  const Span heads = tile_.queries->group_of(tile_.key_head);
  for (Index row = 0; row < q.count && tables_.content_bias.rows() > 0; ++row) {
    const Index head = heads.begin + row % heads.size();
    const float scale = factors[row / heads.size()];
    floats_of(q, row, {0, q.width}) += scale * tables_.content_bias.row(head).transpose().array();
    floats_of(copy, row, {0, q.width}) += scale * tables_.position_bias.row(head).transpose().array();
  }
  q_ = plan_.operand(copy, worker_.narrow_relative_rows);
}

template <class Visit>
void RelativeModifier::for_each_block(Span slots, const Visit& visit) const {
  const auto entry_of = [&](Index slot, Index query) {
    return std::clamp<Index>(slot - tile_.queries->mask.slot_of(query) - tables_.first_offset, 0,
                             tables_.entries() - 1);
  };
  const Span entries{entry_of(slots.begin, tile_.tokens.end - 1),
                     entry_of(slots.end - 1, tile_.tokens.begin) + 1};
  for_each_piece(widen(entries, kBlockKeys), kBlockKeys, [&](Span whole) {
    visit(tables_.block_of(tile_.key_head, whole.begin),
          widen(moved(clamp(entries, whole), -whole.begin), plan_.kernel->padding.columns));
  });
}

/// Keys count from the first of `slots`, and entries from the first of `entries`.
RelativeModifier::Reach RelativeModifier::reach_of(Index row, Span slots, Span entries) const {
  const Index query = tile_.tokens.begin + row / tile_.queries->group_size;
  const Index key_of_entry_zero = tile_.queries->mask.slot_of(query) + tables_.first_offset - slots.begin;
  const Span keys{0, slots.size()};
  const Span direct = clamp(moved(clamp(entries, {0, tables_.entries()}), key_of_entry_zero), keys);
  return {.direct = direct,
          .first_entry = direct.empty() ? 0 : direct.begin - key_of_entry_zero - entries.begin,
          .before = entries.begin == 0 ? Span{0, direct.begin} : Span{},
          .after = entries.end >= tables_.entries() ? Span{direct.end, keys.end} : Span{}};
}

void RelativeModifier::modify(kernels::Rows scores, Span slots) const {
  for_each_block(slots, [&](const KeyBlock& block, Span columns) {
    const kernels::Rows by_entry = plan_.matrix(worker_.relative_scores, Type::kF32, columns.size());
    const Span channels{0, q_.width};
    worker_.gemm.run(
        plan_,
        {.a = q_, .b = block.keys, .depth = channels, .live = channels, .columns = columns, .c = by_entry});
    kernels::scale_scores(by_entry, {scales_});

    const Span entries = moved(columns, block.first_slot);
    for (Index row = 0; row < scores.count; ++row) {
      const Reach reach = reach_of(row, slots, entries);
      const auto terms = floats_of(by_entry, row, {0, columns.size()});
      floats_of(scores, row, reach.direct) += terms.segment(reach.first_entry, reach.direct.size());
      if (!reach.before.empty()) floats_of(scores, row, reach.before) += terms[0];
      if (!reach.after.empty())
        floats_of(scores, row, reach.after) += terms[tables_.entries() - 1 - entries.begin];
    }
  });
}

void RelativeModifier::add_values(kernels::ConstRows weights, Span slots, kernels::Rows weighted) const {
  if (tables_.value_width == 0) return;
  for_each_block(slots, [&](const KeyBlock& block, Span columns) {
    const kernels::Rows by_entry = plan_.matrix(worker_.relative_scores, Type::kF32, columns.size());
    const Span entries = moved(columns, block.first_slot);
    float memory[kBlockKeys];
    const kernels::Rows by_key{memory, Type::kF32, 1, slots.size()};
    for (Index row = 0; row < weights.count; ++row) {
      const Reach reach = reach_of(row, slots, entries);
      kernels::convert(weights.rows({row, row + 1}), by_key);
      auto sums = floats_of(by_entry, row, {0, columns.size()});
      sums.setZero();
      sums.segment(reach.first_entry, reach.direct.size()) = floats_of(by_key, 0, reach.direct);
      if (!reach.before.empty()) sums[0] += floats_of(by_key, 0, reach.before).sum();
      if (!reach.after.empty())
        sums[tables_.entries() - 1 - entries.begin] += floats_of(by_key, 0, reach.after).sum();
    }
    worker_.gemm.run(plan_, {.a = plan_.operand(by_entry, worker_.narrow_relative_scores),
                             .b = block.values,
                             .depth = columns,
                             .live = columns,
                             .columns = {0, tables_.value_width},
                             .c = weighted,
                             .accumulate = true});
  });
}

}  // namespace polyrope
