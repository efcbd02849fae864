// W8A8 and W4A8 quantization, in three steps that need no calibration data:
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
#include "kernels/quant/quantized_weights.h"
#include "linear/weight_format.h"

namespace polyrope {
namespace {

/// For each input, the root mean square of its weights, once each output's are scaled to a unit norm. Their
/// mean is about 1, and they are padded with ones to whole transforms. A sample of outputs would not do: in a
/// sparse matrix it misses some inputs' only weights.
Eigen::ArrayXf typical_sizes(Runtime& runtime, const WeightSource& weights) {
  constexpr float kSmallest = 1.0F / 32;
  const WeightGrid grid{weights.inputs, weights.outputs};
  Eigen::ArrayXXf squares = Eigen::ArrayXXf::Zero(weights.inputs, grid.bands());
  runtime.run(grid.bands(), [&](Worker& worker, Index band) {
    const Span outputs = grid.outputs_of(band);
    const View rows = room_for_weights(worker, weights, outputs.size());
    weights.read(outputs, rows);
    Eigen::ArrayXf row(weights.inputs);
    for (Index output = 0; output < outputs.size(); ++output) {
      copy(rows.tokens({output, output + 1}), View(row.data(), {1, 1, weights.inputs}));
      const float norm = row.square().sum();
      if (std::isnormal(norm)) squares.col(band) += row.square() * (1 / norm);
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

class IntegerWeights : public WeightFormat {
 public:
  IntegerWeights(const WeightGrid& grid, Type type, const kernels::GemmPlan& plan, Eigen::ArrayXf sizes)
      : grid_(grid), plan_(plan), sizes_(std::move(sizes)) {
    static_assert(WeightGrid::kBlockInputs <= kernels::QuantizedWeights::kMaxDepth);
    for (Index band = 0; band < grid.bands(); ++band) {
      for (Index block = 0; block < grid.blocks_per_band(); ++block) {
        blocks_.push_back({.type = type,
                           .scheme = scheme(),
                           .depth = depth_of(block),
                           .width = grid.outputs_of(band).size()});
        plane_bytes_ += blocks_.back().plane_bytes();
      }
    }
  }

  Index bytes() const override { return kernels::QuantizedWeights::kPlanes * plane_bytes_; }

  void place(std::byte* memory) override {
    for (kernels::QuantizedWeights& block : blocks_) {
      block.data = memory;
      block.plane_stride = plane_bytes_;
      memory += block.plane_bytes();
    }
  }

  void pack_weights(Worker& worker, kernels::ConstRows weights, Index band, Index block) override {
    const kernels::Rows rows =
        transformed(weights, &inverse_sizes_[grid_.inputs_of(block).begin], worker.scores);
    const kernels::QuantizedWeights& to = blocks_[grid_.index_of(band, block)];
    require(kernels::quantize_weights(rows, to, worker.quantized),
            "some weights are not finite, so they cannot be kept as {}", name_of(to.type));
  }

  void read_weights(Index band, Index block, Index output, float* to) const override {
    Buffer memory;
    const kernels::QuantizedB from =
        kernels::unpack_weights(blocks_[grid_.index_of(band, block)].around(output), memory);
    const Index column = output % kernels::kColumnGroup;
    for (Index word = 0; word < from.words.depth; ++word) {
      const auto* bytes = reinterpret_cast<const std::int8_t*>(from.words.element(word, column));
      for (Index i = 0; i < 4; ++i)
        to[4 * word + i] = static_cast<float>(bytes[i]) * from.column_scales()[column];
    }
    kernels::inverse_hadamard({to, Type::kF32, 1, depth_of(block)}, &sizes_[grid_.inputs_of(block).begin]);
  }

  /// A scale, an offset and a byte for each input.
  Index input_floats(Index tokens) const override { return tokens * (2 + WeightGrid::kBlockInputs / 4); }

  void pack_inputs(Worker& worker, kernels::ConstRows x, Index block, PackedInputs to,
                   Index first) const override {
    const kernels::Rows rows = transformed(x, &sizes_[grid_.inputs_of(block).begin], worker.rows);
    kernels::quantize_to_bytes(rows, kernels::QuantizedWeights::input_limits(scheme()),
                               as_bytes(to, rows.width).rows({first, first + x.count}));
  }

  void multiply(Worker& worker, PackedInputs x, Index band, Index block, kernels::Rows sums) const override {
    const kernels::QuantizedWeights& weights = blocks_[grid_.index_of(band, block)];
    worker.gemm.run(plan_, {.a = {.count = x.tokens},
                            .depth = {0, weights.depth},
                            .live = {0, weights.depth},
                            .columns = {0, weights.width},
                            .c = sums,
                            .accumulate = block > 0,
                            .quantized_a = as_bytes(x, weights.depth),
                            .weights = &weights});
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
  Index plane_bytes_ = 0;
  std::vector<kernels::QuantizedWeights> blocks_;
};

}  // namespace

std::unique_ptr<WeightFormat> integer_weights(Runtime& runtime, const WeightSource& weights, Type type) {
  const kernels::GemmPlan plan =
      runtime.gemm().plan({.precision = kernels::Precision::kInt8, .shares_b = true});
  if (!plan.kernel->scheme) return nullptr;
  return std::make_unique<IntegerWeights>(WeightGrid{weights.inputs, weights.outputs}, type, plan,
                                          typical_sizes(runtime, weights));
}

}  // namespace polyrope
