#include <vector>

#include "linear/weight_format.h"

namespace polyrope {
namespace {

class PanelWeights : public WeightFormat {
 public:
  PanelWeights(const WeightGrid& grid, Type type) : grid_(grid), type_(type) {
    for (Index band = 0; band < grid.bands(); ++band) {
      for (Index block = 0; block < grid.blocks_per_band(); ++block) {
        blocks_.push_back(
            kernels::Panels::layout(type, grid.inputs_of(block).size(), grid.outputs_of(band).size()));
        bytes_ += blocks_.back().bytes();
      }
    }
  }

  Index bytes() const override { return bytes_; }

  void place(std::byte* memory) override {
    for (kernels::Panels& block : blocks_) {
      block.data = memory;
      memory += block.bytes();
    }
  }

  void pack_weights(Worker& worker, kernels::ConstRows weights, Index band, Index block) override {
    const kernels::Panels& to = blocks_[grid_.index_of(band, block)];
    if (type_ != Type::kInt8) return kernels::write_columns(weights, to, 0);
    // int8 is written row by row, so the weights are first transposed into a plain matrix.
    const kernels::Rows plain{worker.unpacked.reserve<float>(to.depth * to.width), Type::kF32, to.depth,
                              to.width};
    kernels::write_columns(weights, kernels::Panels::plain(plain), 0);
    kernels::write_rows(plain, to, 0);
  }

  void read_weights(Index band, Index block, Index output, float* to) const override {
    const kernels::Panels& from = blocks_[grid_.index_of(band, block)];
    kernels::read_columns(from, {output, output + 1}, {to, Type::kF32, 1, from.depth});
  }

  Index input_floats(Index tokens) const override { return tokens * WeightGrid::kBlockInputs; }

  void pack_inputs(Worker& worker, kernels::ConstRows x, Index /*block*/, PackedInputs to,
                   Index first) const override {
    const kernels::GemmPlan plan = plan_for(worker, to);
    const Span tokens{first, first + x.count};
    const std::optional<kernels::QuantizedA> all = as_int16(plan, to, x.width);
    if (!all) return kernels::convert(x, as_floats(plan, to, x.width).rows(tokens));
    kernels::QuantizedA quantized = all->rows(tokens);
    kernels::quantize_a(x, {kernels::QuantScheme::kInt16}, 0, quantized);
  }

  void multiply(Worker& worker, PackedInputs x, Index band, Index block, kernels::Rows sums) const override {
    const kernels::GemmPlan plan = plan_for(worker, x);
    const kernels::Panels& weights = blocks_[grid_.index_of(band, block)];
    worker.gemm.run(plan, {.a = as_floats(plan, x, weights.depth),
                           .b = weights,
                           .depth = {0, weights.depth},
                           .live = {0, weights.depth},
                           .columns = {0, weights.width},
                           .c = sums,
                           .accumulate = block > 0,
                           .quantized_a = as_int16(plan, x, weights.depth),
                           .next = weights.data + weights.bytes()});
  }

 private:
  kernels::GemmPlan plan_for(const Worker& worker, PackedInputs x) const {
    return worker.gemm.plan(
        {.precision = type_ == Type::kF32 ? kernels::Precision::kF32 : kernels::Precision::kBf16,
         .storage = type_,
         .rows = x.tokens,
         .depth = grid_.inputs});
  }

  static kernels::Rows as_floats(const kernels::GemmPlan& plan, PackedInputs x, Index width) {
    return {x.memory, plan.kernel->operand_type, x.tokens, width};
  }

  /// Unset unless the kernel takes int16.
  static std::optional<kernels::QuantizedA> as_int16(const kernels::GemmPlan& plan, PackedInputs x,
                                                     Index width) {
    if (plan.kernel->scheme != kernels::QuantScheme::kInt16) return std::nullopt;
    // Rows are written in whole vectors, and the next row may be another thread's.
    return kernels::QuantizedA::at(x.memory, kernels::QuantScheme::kInt16, x.tokens, x.tokens,
                                   round_up(width, 2 * kernels::kColumnGroup));
  }

  WeightGrid grid_;
  Type type_;
  Index bytes_ = 0;
  std::vector<kernels::Panels> blocks_;
};

}  // namespace

std::unique_ptr<WeightFormat> panel_weights(const WeightGrid& grid, Type type) {
  return std::make_unique<PanelWeights>(grid, type);
}

}  // namespace polyrope
