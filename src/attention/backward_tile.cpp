#include "attention/backward_tile.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "attention/tile_queries.h"
#include "attention/visible_range.h"
#include "kernels/denormals.h"
#include "kernels/gradients.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

/// The left side of several products, prepared once.
struct LeftSide {
  kernels::ConstRows operand;
  std::optional<kernels::QuantizedA> quantized;

  LeftSide rows(Span span) const {
    return {operand.rows(span), quantized ? std::optional(quantized->rows(span)) : std::nullopt};
  }
};

/// A kernel takes either a narrower copy or integers, so one buffer serves both.
LeftSide left_side(const kernels::GemmPlan& plan, kernels::ConstRows floats, Buffer& memory) {
  return {plan.operand(floats, memory), plan.quantized(floats, memory)};
}

class BackwardLoop {
 public:
  BackwardLoop(Worker& worker, const Tile& tile, const Attended& attended)
      : worker_(worker),
        tile_(tile),
        queries_(*tile.queries),
        widths_{queries_.q.channels(), attended.out.channels()},
        plan_(plan_for(tile.rows(), std::gcd(widths_.key, widths_.value))),
        modifiers_(worker, tile, plan_),
        q_(worker, tile, plan_, modifiers_),
        visible_(worker.visibility.reserve<Visible>(tile.tokens.size()), tile.tokens.size()),
        q_grad_(plan_.matrix(worker.weighted, Type::kF32, round_up(widths_.key, kernels::kColumnGroup))) {
    queries_.mask.visible(tile.tokens, visible_);
    q_.meet({});
    const kernels::Rows out_grad = plan_.matrix(worker.out_grad, Type::kF32, widths_.value);
    load(attended.out_grad, out_grad);
    out_grad_ = left_side(plan_, out_grad, worker.narrow_out_grad);
    find_outcomes(attended, out_grad);
    transpose(out_grad);
    std::fill_n(q_grad_.row<float>(0), q_grad_.count * q_grad_.stride, 0.0F);
  }

  void run(std::span<BackwardBlock> blocks, View q_grad) {
    const VisibleRange range(visible_);
    for (BackwardBlock& block : blocks) {
      const Span slots = range.within(block.scoring.slots());
      if (!slots.empty()) add_block(block, slots, range.all_see(slots));
    }
    const Index group = queries_.group_size;
    const kernels::RotationArgs rotation = queries_.rotator.transposed(
        queries_.first_angle + tile_.tokens.begin, tile_.key_head, queries_.key_heads);
    for (Index member = 0; member < group; ++member) {
      const kernels::Rows rows = q_grad_.columns({0, widths_.key}).every(group, member);
      kernels::rotate(rows, rotation);
      kernels::convert(rows, rows_of_head(q_grad, tile_.key_head * group + member).rows(tile_.tokens),
                       {q_.folded_factors()});
    }
  }

 private:
  kernels::GemmPlan plan_for(Index rows, Index depth) const {
    return worker_.gemm.plan({.precision = queries_.precision, .rows = rows, .depth = depth});
  }

  /// The tile's rows of a tensor.
  void load(ConstView tensor, kernels::Rows to) const {
    const Span heads = queries_.group_of(tile_.key_head);
    for (Index member = 0; member < heads.size(); ++member)
      kernels::convert(rows_of_head(tensor, heads.begin + member).rows(tile_.tokens),
                       to.every(heads.size(), member));
  }

  void find_outcomes(const Attended& attended, kernels::ConstRows out_grad) {
    const kernels::Rows out = plan_.matrix(worker_.scores, Type::kF32, widths_.value);
    load(attended.out, out);
    outcomes_ = worker_.softmax.reserve<kernels::RowOutcome>(tile_.rows());
    const Index group = queries_.group_size;
    const float* deferred = q_.scaling({}).scales;
    for (Index row = 0; row < tile_.rows(); ++row) {
      const float sum = attended.log_sum_exp[(tile_.tokens.begin + row / group) * queries_.q.heads() +
                                             tile_.key_head * group + row % group];
      // With this factor, the gradient is that at the products of the loaded queries.
      outcomes_[row] = {.log_sum_exp = std::isinf(sum) ? INFINITY : sum * std::numbers::log2e_v<float>,
                        .mean_gradient = Eigen::VectorXf::Map(out.row<float>(row), out.width)
                                             .dot(Eigen::VectorXf::Map(out_grad.row<float>(row), out.width)),
                        .factor = std::numbers::ln2_v<float> * (deferred ? deferred[row] : 1)};
    }
  }

  /// Makes the left sides of the products that give the keys' and the values' gradients.
  void transpose(kernels::ConstRows out_grad) {
    const Index depth = round_up(tile_.rows(), kernels::kOneDnnPadding.rows);
    const Index first_value = round_up(widths_.key, kernels::kOneDnnPadding.rows);
    channel_plan_ = plan_for(first_value + widths_.value, depth);
    const kernels::Rows both = channel_plan_.matrix(worker_.transposed, Type::kF32, depth);
    std::fill_n(both.row<float>(0), both.count * depth, 0.0F);
    kernels::transpose_words(q_.floats().data, widths_.key, tile_.rows(), widths_.key, both.data, depth);
    kernels::transpose_words(out_grad.data, widths_.value, tile_.rows(), widths_.value, both.at(first_value),
                             depth);
    const LeftSide operand = left_side(channel_plan_, both, worker_.narrow_transposed);
    q_transposed_ = operand.rows({0, widths_.key});
    out_grad_transposed_ = operand.rows({first_value, both.count});
  }

  void add_block(BackwardBlock& block, Span slots, bool all_seen) {
    const Span live = moved(slots, -block.scoring.first_slot);
    const Span padded = channel_plan_.widened(plan_.widened(live));
    const kernels::Rows weights = plan_.matrix(worker_.scores, Type::kF32, padded.size());
    const kernels::Rows score_grad = plan_.matrix(worker_.score_grad, Type::kF32, padded.size());
    const Span rows{0, tile_.rows()};
    const auto multiply_columns = [&](const LeftSide& a, const KeyBlock& b,
                                      std::optional<QuantizedBlock>& quantized, kernels::Rows c) {
      const Span depth{0, b.keys.depth};
      worker_.gemm.run(plan_, {.a = a.operand,
                               .b = b.keys,
                               .depth = depth,
                               .live = depth,
                               .columns = padded,
                               .c = c,
                               .quantized_a = a.quantized,
                               .b_cache = quantized ? &quantized->keys : nullptr});
    };
    q_.meet(block.scoring);
    multiply_columns({q_.operand(rows), q_.quantized(rows)}, block.scoring, block.quantized_scoring, weights);
    multiply_columns(out_grad_, block.swapped, block.quantized_swapped, score_grad);
    for (Index row = 0; row < rows.end && (!all_seen || live != padded); ++row) {
      const Index token = row / queries_.group_size;
      queries_.mask.hide_unseen(weights.row<float>(row), tile_.tokens.begin + token, visible_[token],
                                moved(padded, block.scoring.first_slot), slots);
    }
    kernels::softmax_backward(weights, q_.scaling(rows), outcomes_, score_grad,
                              queries_.precision != kernels::Precision::kF32);

    worker_.gemm.run(plan_,
                     {.a = plan_.operand(score_grad, worker_.narrow_weights),
                      .b = block.swapped.values,
                      .depth = padded,
                      .live = live,
                      .columns = {0, widths_.key},
                      .c = q_grad_,
                      .accumulate = true,
                      .b_cache = block.quantized_swapped ? &*block.quantized_swapped->values : nullptr});
    add_transposed(q_transposed_, score_grad, block.key_grad.columns(padded));
    add_transposed(out_grad_transposed_, weights, block.value_grad.columns(padded));
  }

  void add_transposed(const LeftSide& a, kernels::Rows b, kernels::Rows sum) const {
    worker_.gemm.run(channel_plan_, {.a = a.operand,
                                     .b = kernels::Panels::plain(b),
                                     .depth = {0, a.operand.width},
                                     .live = {0, b.count},
                                     .columns = {0, b.width},
                                     .c = sum,
                                     .accumulate = true,
                                     .quantized_a = a.quantized});
  }

  Worker& worker_;
  const Tile& tile_;
  const Queries& queries_;
  const struct {
    Index key, value;
  } widths_;
  /// For the products with a row for each query, and for those with a row for each channel.
  const kernels::GemmPlan plan_;
  kernels::GemmPlan channel_plan_{};
  const ScoreModifiers modifiers_;
  TileQueries q_;
  std::span<Visible> visible_;
  kernels::Rows q_grad_;
  LeftSide out_grad_, q_transposed_, out_grad_transposed_;
  kernels::RowOutcome* outcomes_ = nullptr;
};

}  // namespace

void backward_tile(Worker& worker, const Tile& tile, std::span<BackwardBlock> blocks,
                   const Attended& attended, View q_grad) {
  [[maybe_unused]] const kernels::FlushDenormals flush;
  BackwardLoop(worker, tile, attended).run(blocks, q_grad);
}

}  // namespace polyrope
