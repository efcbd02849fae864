#include "polyrope/linear.h"

#include <algorithm>
#include <span>
#include <vector>

#include "base/require.h"
#include "runtime/runtime.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

// One product's three operands stay in the second-level cache together.
constexpr Index kTileTokens = 192;
constexpr Index kBlockInputs = 256;
constexpr Index kBlockOutputs = 128;
/// Tokens are packed, and the weights read, once for this many.
constexpr Index kPassTokens = 3 * kTileTokens;

WeightSource source_of(ConstView weights) {
  require(weights.tokens() > 0 && weights.heads() == 1 && weights.channels() > 0,
          "weights have the shape [{}, {}, {}], but must be [outputs, 1, inputs]", weights.tokens(),
          weights.heads(), weights.channels());
  return {.outputs = weights.tokens(),
          .inputs = weights.channels(),
          .type = weights.type(),
          .read = [weights](Span outputs, View rows) { copy(weights.tokens(outputs), rows); }};
}

}  // namespace

/// W^T in blocks. The blocks of one band of outputs lie together, in the order that they are read.
struct Linear::Packed {
  Index inputs = 0;
  Index outputs = 0;
  Type type = Type::kF32;
  std::shared_ptr<std::byte> memory;
  Index bytes = 0;
  std::vector<kernels::Panels> blocks;
  std::vector<float> bias;

  Index bands() const { return divide_up(outputs, kBlockOutputs); }
  Index blocks_per_band() const { return divide_up(inputs, kBlockInputs); }
  Span outputs_of(Index band) const { return piece({0, outputs}, kBlockOutputs, band); }
  Span inputs_of(Index block) const { return piece({0, inputs}, kBlockInputs, block); }
  std::span<const kernels::Panels> blocks_of(Index band) const {
    return std::span(blocks).subspan(band * blocks_per_band(), blocks_per_band());
  }

  void allocate(Slabs& slabs);
  /// `weights` has the band's outputs alone.
  void pack_band(Worker& worker, kernels::ConstRows weights, Index band) const;
  void apply(Runtime& cpu, kernels::ConstRows x, kernels::Rows y) const;
};

void Linear::Packed::allocate(Slabs& slabs) {
  for (Index band = 0; band < bands(); ++band) {
    for (Index block = 0; block < blocks_per_band(); ++block) {
      blocks.push_back(kernels::Panels::layout(type, inputs_of(block).size(), outputs_of(band).size()));
      bytes += blocks.back().bytes();
    }
  }
  memory = slabs.take(bytes);
  std::byte* next = memory.get();
  for (kernels::Panels& block : blocks) {
    block.data = next;
    next += block.bytes();
  }
}

void Linear::Packed::pack_band(Worker& worker, kernels::ConstRows weights, Index band) const {
  for (Index index = 0; index < blocks_per_band(); ++index) {
    const kernels::Panels& block = blocks_of(band)[index];
    const kernels::ConstRows part = weights.columns(inputs_of(index));
    if (type != Type::kInt8) {
      kernels::write_columns(part, block, 0);
      continue;
    }
    // int8 is written row by row, so the weights are first transposed into a plain matrix.
    const kernels::Rows plain{worker.unpacked.reserve<float>(block.depth * block.width), Type::kF32,
                              block.depth, block.width};
    kernels::write_columns(part, kernels::Panels::plain(plain), 0);
    kernels::write_rows(plain, block, 0);
  }
}

void Linear::Packed::apply(Runtime& cpu, kernels::ConstRows x, kernels::Rows y) const {
  const Index tiles = divide_up(x.count, kTileTokens);
  const auto tokens_of = [&](Index tile) { return piece({0, x.count}, kTileTokens, tile); };
  const auto plan_of = [&](Index tile) {
    return cpu.gemm().plan(
        {.precision = type == Type::kF32 ? kernels::Precision::kF32 : kernels::Precision::kBf16,
         .storage = type,
         .rows = tokens_of(tile).size(),
         .depth = inputs});
  };
  // All tiles but the last are as tall as the first.
  const kernels::GemmPlan plans[] = {plan_of(0), plan_of(tiles - 1)};
  const auto plan = [&](Index tile) -> const kernels::GemmPlan& { return plans[tile == tiles - 1 ? 1 : 0]; };

  // Each block of each tile of x is packed once, in the kernel's type or quantized.
  const Index slot_floats = round_up(plan(0).padded_rows(), kernels::kColumnGroup) * kBlockInputs;
  auto* packed = cpu.packed.reserve<float>(tiles * blocks_per_band() * slot_floats);
  const auto memory_of = [&](Index tile, Index block) {
    return packed + (tile * blocks_per_band() + block) * slot_floats;
  };
  const auto packed_x = [&](Index tile, Index block) {
    return kernels::Rows{memory_of(tile, block), plan(tile).kernel->operand_type, tokens_of(tile).size(),
                         inputs_of(block).size()};
  };
  // Against int8 weights, x is quantized by each product, since it takes in that block's own scales.
  const auto is_quantized = [&](Index tile) {
    return plan(tile).kernel->scheme == kernels::QuantScheme::kInt16;
  };
  const auto quantized_x = [&](Index tile, Index block) {
    const Index rows = tokens_of(tile).size();
    return kernels::QuantizedA::at(memory_of(tile, block), kernels::QuantScheme::kInt16, rows, rows,
                                   inputs_of(block).size());
  };
  const auto pack_x = [&](Worker& worker, Index tile, Index block) {
    const kernels::ConstRows part = x.rows(tokens_of(tile)).columns(inputs_of(block));
    if (!is_quantized(tile)) return kernels::convert(part, packed_x(tile, block));
    const kernels::Rows floats = plan(tile).matrix(worker.rows, Type::kF32, part.width);
    kernels::convert(part, floats);
    kernels::QuantizedA quantized = quantized_x(tile, block);
    kernels::quantize_a(floats, {kernels::QuantScheme::kInt16}, 0, quantized);
  };
  cpu.run(tiles, [&](Worker& worker, Index tile) {
    for (Index block = 0; block < blocks_per_band(); ++block) pack_x(worker, tile, block);
  });

  cpu.run(bands() * tiles, [&](Worker& worker, Index task) {
    const Index band = task / tiles;
    const Index tile = task % tiles;
    const Span columns = outputs_of(band);
    const kernels::Rows sums{worker.weighted.reserve<float>(kTileTokens * kBlockOutputs), Type::kF32,
                             tokens_of(tile).size(), round_up(columns.size(), kernels::kColumnGroup)};
    for (Index index = 0; index < blocks_per_band(); ++index) {
      const kernels::Panels& block = blocks_of(band)[index];
      worker.gemm.run(plan(tile), {.a = packed_x(tile, index),
                                   .b = block,
                                   .depth = {0, block.depth},
                                   .live = {0, block.depth},
                                   .columns = {0, block.width},
                                   .c = sums,
                                   .accumulate = index > 0,
                                   .quantized_a = is_quantized(tile) ? std::optional(quantized_x(tile, index))
                                                                     : std::nullopt,
                                   .next = block.data + block.bytes()});
    }
    if (!bias.empty())
      kernels::add_scaled({&bias[columns.begin], Type::kF32, sums.count, columns.size(), 0}, 1, sums);
    kernels::convert(sums.columns({0, columns.size()}), y.rows(tokens_of(tile)).columns(columns));
  });
}

Linear::Linear(Context& cpu, ConstView weights, const LinearOptions& options)
    : Linear(cpu, source_of(weights), options) {}

Linear::Linear(Context& cpu, const WeightSource& weights, const LinearOptions& options) {
  require(weights.outputs > 0 && weights.inputs > 0 && weights.read,
          "a WeightSource needs outputs, inputs and a function that reads it");
  auto packed = std::make_shared<Packed>();
  packed->inputs = weights.inputs;
  packed->outputs = weights.outputs;
  packed->type = options.type.value_or(weights.type == Type::kBf16 ? Type::kBf16 : Type::kF32);
  require(packed->type != Type::kF16, "weights are kept as f32, bf16 or int8, not f16");
  if (options.bias.shape() != Shape{}) {
    require_shape(options.bias, "bias", {1, 1, packed->outputs});
    packed->bias.resize(packed->outputs);
    copy(options.bias, View(packed->bias.data(), options.bias.shape()));
  }
  packed->allocate(Runtime::of(cpu).weights);
  Runtime::of(cpu).run(packed->bands(), [&](Worker& worker, Index band) {
    // A band goes through scratch memory, so that it is still in the CPU's cache when it is packed.
    const Span outputs = packed->outputs_of(band);
    const View rows(worker.rows.reserve(outputs.size() * weights.inputs * size_of(weights.type)),
                    weights.type, {outputs.size(), 1, weights.inputs});
    weights.read(outputs, rows);
    packed->pack_band(worker, rows_of_head(rows, 0), band);
  });
  packed_ = std::move(packed);
}

Index Linear::inputs() const { return packed_ ? packed_->inputs : 0; }

Index Linear::outputs() const { return packed_ ? packed_->outputs : 0; }

std::size_t Linear::bytes() const { return packed_ ? packed_->bytes : 0; }

void Linear::apply(Context& cpu, ConstView x, View y) const {
  require(packed_ != nullptr, "this Linear has no weights");
  require_shape(x, "x", {x.tokens(), 1, inputs()});
  require_shape(y, "y", {x.tokens(), 1, outputs()});
  require_writable(y, "y");
  require_apart(y, "y", x, "x");
  Runtime::of(cpu).start_call();
  for_each_piece({0, x.tokens()}, kPassTokens, [&](Span tokens) {
    packed_->apply(Runtime::of(cpu), rows_of_head(x, 0).rows(tokens), rows_of_head(y, 0).rows(tokens));
  });
}

void Linear::read_row(Index output, View row) const {
  require(output >= 0 && output < outputs(), "there is no output {} among {}", output, outputs());
  require_shape(row, "row", {1, 1, inputs()});
  const Index column = output % kBlockOutputs;
  float memory[kBlockInputs];
  for (Index index = 0; index < packed_->blocks_per_band(); ++index) {
    const kernels::Rows part{memory, Type::kF32, 1, packed_->inputs_of(index).size()};
    kernels::read_columns(packed_->blocks_of(output / kBlockOutputs)[index], {column, column + 1}, part);
    kernels::convert(part, rows_of_head(row, 0).columns(packed_->inputs_of(index)));
  }
}

}  // namespace polyrope
