#include "attention/tile.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "attention/tile_queries.h"
#include "attention/visible_range.h"
#include "kernels/denormals.h"
#include "kernels/scores.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

using kernels::GemmPlan;
using kernels::kColumnGroup;
using kernels::Rows;

/// Where int8 would blur a tile's worst score by more than this, 4.5% of its weight, a finer type runs.
constexpr float kScoreTolerance = 0.045F * std::numbers::log2e_v<float>;

/// Where a mask cuts through a block, rows go in strips of about this many, each over its own keys alone.
/// Using strips everywhere, to keep the scores in the first-level cache, is up to 30% slower.
constexpr Index kStripRows = 24;

GemmPlan plan_for(const kernels::Gemm& gemm, const Tile& tile, bool partial) {
  return gemm.plan({.precision = tile.queries->precision,
                    .storage = tile.blocks.empty() ? Type::kF32 : tile.blocks.back().keys.type,
                    .rows = tile.rows(),
                    .depth = tile.queries->q.channels(),
                    .shares_b = !tile.quantized.empty(),
                    .partial = partial,
                    .b_in_place = tile.in_place()});
}

class TileLoop {
 public:
  TileLoop(Worker& worker, const Tile& tile)
      : worker_(worker),
        tile_(tile),
        queries_(*tile.queries),
        plan_(plan_for(worker.gemm, tile, false)),
        partial_plan_(plan_for(worker.gemm, tile, true)),
        modifiers_(worker, tile, plan_),
        q_(worker, tile, plan_, modifiers_),
        visible_(worker.visibility.reserve<Visible>(tile.tokens.size()), tile.tokens.size()) {
    auto* statistics = worker.softmax.reserve<float>(3 * tile.rows());
    softmax_ = {.references = statistics,
                .sums = statistics + tile.rows(),
                .weighted = plan_.matrix(worker.weighted, Type::kF32, round_up(value_width(), kColumnGroup)),
                .coarse = queries_.precision != kernels::Precision::kF32};
    inverse_sums_ = statistics + 2 * tile.rows();
    std::fill_n(softmax_.references, tile.rows(), kernels::OnlineSoftmax::kNoReference);
    std::fill_n(softmax_.sums, tile.rows(), 0.0F);
  }

  void run(const Results& results) {
    queries_.mask.visible(tile_.tokens, visible_);
    const VisibleRange range(visible_);
    if (queries_.neighbourhood) {
      box_ = queries_.neighbourhood->box_of(tile_.tokens);
      clear({0, tile_.rows()});
      started_ = true;
    }
    if (range.sinks.end < range.recent.begin) {
      attend_slots(range.sinks, range);
      attend_slots(range.recent, range);
    } else {
      attend_slots(hull(range.sinks, range.recent), range);
    }
    finish(results);
  }

 private:
  Index value_width() const { return queries_.results.out.channels(); }

  kernels::QuantCache* quantized_keys(Index block) const {
    return block < std::ssize(tile_.quantized) ? &tile_.quantized[block].keys : nullptr;
  }
  kernels::QuantCache* quantized_values(Index block) const {
    return tile_.quantized.empty() || !tile_.quantized[block].values ? nullptr
                                                                     : &*tile_.quantized[block].values;
  }

  void attend_slots(Span slots, const VisibleRange& range) {
    if (slots.empty()) return;
    const auto blocks = tile_.blocks;
    auto block = std::partition_point(blocks.begin(), blocks.end(),
                                      [&](const KeyBlock& b) { return b.slots().end <= slots.begin; });
    for (; block != blocks.end() && block->first_slot < slots.end; ++block) {
      const Span part = clamp(slots, block->slots());
      if (queries_.neighbourhood && !queries_.neighbourhood->may_reach(box_, part)) continue;
      block_ = *block;
      if (tile_.prepare) (*tile_.prepare)(worker_, tile_.key_head, block_);
      q_.meet(block_);
      const Index index = block - blocks.begin();
      if (!all_see({0, tile_.tokens.size()}, part, range) && strips_pay()) {
        attend_in_strips(index, part);
      } else {
        attend_within_reach({0, tile_.tokens.size()}, index, part, range);
      }
      started_ = true;
    }
  }

  /// They do not if each strip would have to pad, quantize or unpack the block anew.
  bool strips_pay() const {
    const kernels::GemmKernel& kernel = *partial_plan_.kernel;
    const bool quantizes_block =
        kernel.scheme && kernel.scheme != kernels::QuantScheme::kStoredInt8 && tile_.quantized.empty();
    return tile_.rows() > kStripRows && kernel.padding == kernels::kSimdPadding && !quantizes_block &&
           modifiers_.empty() && !block_.latent() && !block_.in_place;
  }

  /// Here and below, `tokens` count from the tile's first, and `range` is theirs.
  bool all_see(Span tokens, Span slots, const VisibleRange& range) const {
    const std::optional<Neighbourhood>& near = queries_.neighbourhood;
    return range.all_see(slots) &&
           (!near || near->all_reach(near->box_of(moved(tokens, tile_.tokens.begin)), slots));
  }

  Span rows_of(Span tokens) const {
    return {tokens.begin * queries_.group_size, tokens.end * queries_.group_size};
  }

  void clear(Span rows) const {
    std::fill_n(softmax_.weighted.row<float>(rows.begin), rows.size() * softmax_.weighted.width, 0.0F);
  }

  void attend_in_strips(Index block, Span slots) {
    const Index rows = queries_.neighbourhood ? Neighbourhood::kStripRows : kStripRows;
    for_each_piece({0, tile_.tokens.size()}, std::max<Index>(rows / queries_.group_size, 1),
                   [&](Span tokens) {
                     const VisibleRange range(visible_.subspan(tokens.begin, tokens.size()));
                     if (!range.within(slots).empty())
                       return attend_within_reach(tokens, block, range.within(slots), range);
                     if (!started_) clear(rows_of(tokens));
                   });
  }

  void attend_within_reach(Span tokens, Index block, Span slots, const VisibleRange& range) {
    const std::optional<Neighbourhood>& near = queries_.neighbourhood;
    if (!near) return attend_block(tokens, block, slots, range);
    const Neighbourhood::Box box = near->box_of(moved(tokens, tile_.tokens.begin));
    for (Span stretch = near->next_stretch(box, slots); !stretch.empty();
         stretch = near->next_stretch(box, {stretch.end, slots.end})) {
      attend_block(tokens, block, stretch, range);
    }
  }

  /// Adds these slots of the current block, whose place in the tile is `index`, to the results of the tokens.
  void attend_block(Span tokens, Index index, Span slots, const VisibleRange& range) {
    const Span rows = rows_of(tokens);
    GemmPlan plan = slots.size() == kBlockKeys && rows.size() == tile_.rows() ? plan_ : partial_plan_;
    plan.rows = rows.size();
    const KeyBlock& block = block_;
    const std::byte* next =
        index + 1 < std::ssize(tile_.blocks) ? tile_.blocks[index + 1].first_key() : nullptr;
    const Index slot_to_offset = block.page_offsets.begin - block.first_slot;
    const Span live = moved(slots, slot_to_offset);
    const Span padded = plan.widened(live);
    const Span channels{0, queries_.q.channels()};

    const Rows scores = plan.matrix(worker_.scores, Type::kF32, padded.size());
    worker_.gemm.run(
        plan, {.a = q_.operand(rows),
               .b = block.keys,
               .depth = channels,
               .live = channels,
               .columns = padded,
               .c = scores,
               .tolerance = kScoreTolerance,
               .quantized_a = q_.quantized(rows),
               .b_cache = quantized_keys(index),
               .rerotation = block.rerotation,
               .b_rows = block.key_rows,
               .next = block.values.data ? block.values.data + block.values.row_offset(live.begin) : next,
               .next_cache = quantized_values(index),
               .prefetcher = tile_.prefetcher});
    const Span live_columns = moved(live, -padded.begin);
    const kernels::ScoreScaling scaling = adjust(scores, q_.scaling(rows), live_columns, slots);
    const bool all_seen = all_see(tokens, slots, range);
    if (!all_seen || live != padded) hide_unseen(scores, tokens, live_columns, slots);

    const Type weight_type = plan.kernel->operand_type;
    const Rows weights =
        weight_type == Type::kF32 ? scores : plan.matrix(worker_.narrow_weights, weight_type, padded.size());
    const kernels::OnlineSoftmax softmax = softmax_.rows(rows);
    kernels::update_softmax(scores, scaling, weights, softmax);
    worker_.gemm.run(plan, {.a = weights,
                            .b = block.latent() ? latent_values(block, live) : block.values,
                            .depth = padded,
                            .live = live,
                            .columns = {0, value_width()},
                            .c = softmax.weighted,
                            .accumulate = started_,
                            .role = kernels::Role::kValues,
                            .masked = !all_seen,
                            .b_cache = quantized_values(index),
                            .b_rows = block.value_rows,
                            .next = next,
                            .next_cache = quantized_keys(index + 1),
                            .prefetcher = tile_.prefetcher});
    for (const ScoreModifier* modifier : modifiers_) {
      modifier->add_values(weights.columns(live_columns), slots, softmax.weighted);
    }
  }

  /// Applies all that changes the scores, whose `live` columns stand for `slots`. Returns the scaling that is
  /// left to the softmax, which applies it as it reads them.
  kernels::ScoreScaling adjust(Rows scores, kernels::ScoreScaling scaling, Span live, Span slots) const {
    if (queries_.soft_cap == 0 && queries_.key_bias.empty() && modifiers_.empty()) return scaling;
    float* bias = nullptr;
    if (!queries_.key_bias.empty()) {
      bias = worker_.key_bias.reserve<float>(kBlockKeys);
      kernels::convert({&queries_.key_bias[slots.begin], Type::kF32, 1, slots.size()},
                       {bias + live.begin, Type::kF32, 1, slots.size()}, {&std::numbers::log2e_v<float>});
    }
    kernels::adjust_scores(
        scores, scaling,
        {static_cast<float>(queries_.soft_cap * std::numbers::log2e), softmax_.coarse, bias});
    for (const ScoreModifier* modifier : modifiers_) modifier->modify(scores.columns(live), slots);
    return {};
  }

  void hide_unseen(Rows scores, Span tokens, Span live, Span slots) const {
    const Index group = queries_.group_size;
    const Span columns = moved({0, scores.width}, slots.begin - live.begin);
    for (Index token = tokens.begin, row = 0; token < tokens.end; ++token) {
      for (Index member = 0; member < group; ++member, ++row)
        queries_.mask.hide_unseen(scores.row<float>(row), tile_.tokens.begin + token, visible_[token],
                                  columns, slots);
    }
    if (queries_.neighbourhood)
      queries_.neighbourhood->hide_distant(scores.columns(live), group, moved(tokens, tile_.tokens.begin),
                                           slots);
  }

  /// The keys' first channels, as one panel with a row for each token.
  kernels::Panels latent_values(const KeyBlock& block, Span live) const {
    const Index stride = round_up(value_width(), kColumnGroup);
    const Rows rows{worker_.unpacked.reserve<float>(kBlockKeys * stride), Type::kF32, kBlockKeys,
                    value_width(), stride};
    unpack_keys(block.keys, block.centre, live, rows.rows(live));
    return kernels::Panels::plain(rows);
  }

  /// Divides the weighted sums by the sums of the weights, and of any sink's. A row that saw no key gives
  /// zeros.
  void finish(const Results& results) const {
    const Index group = queries_.group_size;
    const Rows weighted = softmax_.weighted.columns({0, value_width()});
    const bool has_sinks = tile_.counts_sinks && !queries_.sinks.empty();
    for (Index row = 0; row < tile_.rows(); ++row) {
      float sum = softmax_.sums[row], reference = softmax_.references[row], rescale = 1;
      if (sum == 0) std::fill_n(weighted.row<float>(row), weighted.width, 0.0F);
      if (has_sinks) {
        const float sink =
            queries_.sinks[tile_.key_head * group + row % group] * std::numbers::log2e_v<float>;
        if (sink > reference) rescale = std::exp2(std::exchange(reference, sink) - sink);
        sum = sum * rescale + std::exp2(sink - reference);
      }
      inverse_sums_[row] = sum == 0 ? 0 : rescale / sum;
      if (results.log_sum_exp) {
        results.log_sum_exp[row / group * results.log_sum_exp_stride + row % group] =
            static_cast<float>(reference * std::numbers::ln2 + std::log(sum));
      }
    }
    for (Index head = 0; head < group; ++head) {
      kernels::convert(weighted.every(group, head), rows_of_head(results.out, head),
                       {inverse_sums_ + head, group});
    }
  }

  Worker& worker_;
  const Tile& tile_;
  const Queries& queries_;
  /// For a whole block, and for a part of one.
  const GemmPlan plan_;
  const GemmPlan partial_plan_;
  const ScoreModifiers modifiers_;
  TileQueries q_;
  std::span<Visible> visible_;
  kernels::OnlineSoftmax softmax_;
  float* inverse_sums_;
  /// Around the tile's queries, if the mask has a reach.
  Neighbourhood::Box box_;
  KeyBlock block_;
  bool started_ = false;
};

}  // namespace

Tiling tiling_of(const kernels::Gemm& gemm, const Queries& queries, Index tokens, Index keys) {
  constexpr Index kRows = 128;  // 96, 192 and 256 are no faster
  // Half of each tile on the diagonal is masked, which in a short prompt is much of the work.
  const Index rows = queries.mask.causal() && keys <= 2 * kBlockKeys ? kRows / 2 : kRows;
  const Index step = std::max<Index>(rows / queries.group_size, 1);
  // A lone tile has no other to share quantized blocks with.
  const bool shared = tokens > step;
  const kernels::GemmKernel& kernel = *gemm.plan({.precision = queries.precision,
                                                  .rows = rows,
                                                  .depth = queries.q.channels(),
                                                  .shares_b = shared})
                                           .kernel;
  return {step, kernel.operand_type, shared ? kernel.scheme : std::nullopt};
}

void attend_tile(Worker& worker, const Tile& tile, const Results& results) {
  [[maybe_unused]] const kernels::FlushDenormals flush;
  TileLoop(worker, tile).run(results);
}

}  // namespace polyrope
