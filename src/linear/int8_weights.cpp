// W8A8 quantization, in three steps that need no calibration data:
// 1. As in SmoothQuant, each input's weights are divided by their typical size, and the input is multiplied
//    by it. Models give their outlier channels small weights, so this shrinks those channels.
// 2. A Hadamard transform spreads what is left of them.
// 3. Each output and each token is rounded to a scale of its own, in each block of inputs.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "base/require.h"
#include "kernels/quant/hadamard.h"
#include "linear/weight_format.h"

namespace polyrope {
namespace {

/// For each input, the root mean square of its weights over a sample of outputs, each scaled to a unit norm.
/// Their mean is about 1, and they are padded with ones to whole transforms.
Eigen::ArrayXf typical_sizes(Runtime& runtime, const WeightSource& weights) {
  constexpr Index kStrips = 32, kStripOutputs = 16;
  // The sample may have missed the large weights of an input.
  constexpr float kSmallest = 1.0F / 32;
  const Index stride = std::max(weights.outputs / kStrips, kStripOutputs);
  Eigen::ArrayXXf squares = Eigen::ArrayXXf::Zero(weights.inputs, divide_up(weights.outputs, stride));
  runtime.run(squares.cols(), [&](Worker& worker, Index strip) {
    const Span outputs{strip * stride, std::min(strip * stride + kStripOutputs, weights.outputs)};
    const kernels::ConstRows rows = read_outputs(worker, weights, outputs);
    Eigen::ArrayXf row(weights.inputs);
    for (Index output = 0; output < rows.count; ++output) {
      kernels::convert(rows.rows({output, output + 1}), {row.data(), Type::kF32, 1, weights.inputs});
      const float norm = row.square().sum();
      if (std::isnormal(norm)) squares.col(strip) += row.square() / norm;
    }
  });
  Eigen::ArrayXf sizes = Eigen::ArrayXf::Ones(round_up(weights.inputs, kernels::kHadamardWidth));
  const Eigen::ArrayXf total = squares.rowwise().sum();
  if (total.mean() > 0) sizes.head(weights.inputs) = (total / total.mean()).sqrt().max(kSmallest);
  return sizes;
}

/// An f32 copy, padded with zeros to whole transforms, multiplied by `factors` and transformed.
kernels::Rows transformed(kernels::ConstRows rows, const float* factors, Buffer& memory) {
  const Index width = round_up(rows.width, kernels::kHadamardWidth);
  const kernels::Rows copy{memory.reserve<float>(rows.count * width), Type::kF32, rows.count, width};
  if (width > rows.width) std::fill_n(copy.row<float>(0), rows.count * width, 0.0F);
  kernels::convert(rows, copy.columns({0, rows.width}));
  kernels::hadamard(copy, factors);
  return copy;
}

class Int8Weights : public WeightFormat {
 public:
  Int8Weights(const WeightGrid& grid, const kernels::GemmPlan& plan, Eigen::ArrayXf sizes)
      : grid_(grid), plan_(plan), sizes_(std::move(sizes)) {
    for (Index band = 0; band < grid.bands(); ++band) {
      for (Index block = 0; block < grid.blocks_per_band(); ++block) {
        const kernels::Panels shape{.depth = depth_of(block), .width = grid.outputs_of(band).size()};
        blocks_.emplace_back(scheme(), kernels::Role::kWeights, shape, Span{0, shape.depth},
                             Span{0, shape.width});
        bytes_ += blocks_.back().bytes();
      }
    }
  }

  Index bytes() const override { return bytes_; }

  void place(std::byte* memory) override {
    for (kernels::QuantCache& block : blocks_) {
      block.place(memory);
      memory += block.bytes();
    }
  }

  void pack_weights(Worker& worker, kernels::ConstRows weights, Index band, Index block) override {
    const kernels::Rows rows =
        transformed(weights, &inverse_sizes_[grid_.inputs_of(block).begin], worker.scores);
    const Index stride = round_up(rows.count, kernels::kColumnGroup);
    const kernels::Rows columns{worker.unpacked.reserve<float>(rows.width * stride), Type::kF32, rows.width,
                                rows.count, stride};
    if (stride > rows.count) std::fill_n(columns.row<float>(0), rows.width * stride, 0.0F);
    kernels::write_columns(rows, kernels::Panels::plain(columns), 0);
    const kernels::QuantizedB packed = blocks_[grid_.index_of(band, block)].get(
        kernels::Panels::plain(columns), worker.packed, worker.quantized);
    require(packed.usable(),
            "the weights of an output from {} to {} are not finite, so they cannot be kept as int8",
            grid_.outputs_of(band).begin, grid_.outputs_of(band).end - 1);
  }

  void read_weights(Index band, Index block, Index output, float* to) const override {
    const kernels::QuantizedB& from = blocks_[grid_.index_of(band, block)].quantized();
    for (Index word = 0; word < from.words.depth; ++word) {
      const auto* bytes = reinterpret_cast<const std::int8_t*>(from.words.element(word, output));
      for (Index i = 0; i < 4; ++i)
        to[4 * word + i] = static_cast<float>(bytes[i]) * from.column_scales()[output];
    }
    kernels::inverse_hadamard({to, Type::kF32, 1, depth_of(block)}, &sizes_[grid_.inputs_of(block).begin]);
  }

  void pack_inputs(Worker& worker, kernels::ConstRows x, Index block, PackedInputs to) const override {
    const kernels::Rows rows = transformed(x, &sizes_[grid_.inputs_of(block).begin], worker.rows);
    kernels::QuantizedA quantized = as_bytes(to, rows.width);
    kernels::quantize_a(rows, {scheme(), kernels::Role::kWeights}, 0, quantized);
  }

  void multiply(Worker& worker, PackedInputs x, Index band, Index block, kernels::Rows sums) const override {
    const Index index = grid_.index_of(band, block), depth = depth_of(block);
    worker.gemm.run(plan_, {.a = {.count = x.tokens},
                            .depth = {0, depth},
                            .live = {0, depth},
                            .columns = {0, grid_.outputs_of(band).size()},
                            .c = sums,
                            .accumulate = block > 0,
                            .quantized_a = as_bytes(x, depth),
                            .b_cache = &blocks_[index],
                            .next_cache = index + 1 < std::ssize(blocks_) ? &blocks_[index + 1] : nullptr});
  }

 private:
  kernels::QuantScheme scheme() const { return *plan_.kernel->scheme; }
  Index depth_of(Index block) const {
    return round_up(grid_.inputs_of(block).size(), kernels::kHadamardWidth);
  }
  kernels::QuantizedA as_bytes(PackedInputs x, Index depth) const {
    return kernels::QuantizedA::at(x.memory, scheme(), x.tokens,
                                   round_up(x.tokens, plan_.kernel->padding.rows), depth);
  }

  WeightGrid grid_;
  kernels::GemmPlan plan_;
  Eigen::ArrayXf sizes_;
  Eigen::ArrayXf inverse_sizes_ = sizes_.inverse();
  Index bytes_ = 0;
  /// Products take them as caches that they might fill, but pack_weights() has filled them all.
  mutable std::vector<kernels::QuantCache> blocks_;
};

}  // namespace

std::unique_ptr<WeightFormat> int8_weights(Runtime& runtime, const WeightSource& weights) {
  const kernels::GemmPlan plan =
      runtime.gemm().plan({.precision = kernels::Precision::kInt8, .shares_b = true});
  if (!plan.kernel->scheme) return nullptr;
  return std::make_unique<Int8Weights>(WeightGrid{weights.inputs, weights.outputs}, plan,
                                       typical_sizes(runtime, weights));
}

}  // namespace polyrope
