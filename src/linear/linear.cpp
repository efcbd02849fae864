#include "polyrope/linear.h"

#include <algorithm>
#include <vector>

#include "base/require.h"
#include "linear/weight_format.h"
#include "runtime/runtime.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

/// Tokens are packed, and the weights read, once for this many.
constexpr Index kPassTokens = 3 * WeightGrid::kTileTokens;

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

struct Linear::Packed : WeightGrid {
  std::unique_ptr<WeightFormat> format;
  std::shared_ptr<std::byte> memory;
  std::vector<float> bias;

  void apply(Runtime& cpu, kernels::ConstRows x, kernels::Rows y) const;
};

void Linear::Packed::apply(Runtime& cpu, kernels::ConstRows x, kernels::Rows y) const {
  const Index tiles = divide_up(x.count, kTileTokens);
  const auto tokens_of = [&](Index tile) { return piece({0, x.count}, kTileTokens, tile); };
  const Index floats = PackedInputs::floats_for(tokens_of(0).size());
  auto* scratch = cpu.packed.reserve<float>(tiles * blocks_per_band() * floats);
  const auto packed = [&](Index tile, Index block) {
    return PackedInputs{scratch + (tile * blocks_per_band() + block) * floats, tokens_of(tile).size()};
  };

  // Packing a few tokens is not worth handing to other threads.
  const bool decodes = x.count < kernels::kColumnGroup;
  const Index blocks_per_task = decodes ? blocks_per_band() : 1;
  cpu.run(tiles * blocks_per_band() / blocks_per_task, [&](Worker& worker, Index task) {
    for (Index index = task * blocks_per_task; index < (task + 1) * blocks_per_task; ++index) {
      const Index tile = index / blocks_per_band(), block = index % blocks_per_band();
      format->pack_inputs(worker, x.rows(tokens_of(tile)).columns(inputs_of(block)), block,
                          packed(tile, block));
    }
  });

  const auto multiply = [&](Worker& worker, Index band, Index tile) {
    const Span columns = outputs_of(band);
    const kernels::Rows sums{worker.weighted.reserve<float>(kTileTokens * kBlockOutputs), Type::kF32,
                             tokens_of(tile).size(), round_up(columns.size(), kernels::kColumnGroup)};
    for (Index block = 0; block < blocks_per_band(); ++block) {
      format->multiply(worker, packed(tile, block), band, block, sums);
    }
    if (!bias.empty())
      kernels::add_scaled({&bias[columns.begin], Type::kF32, sums.count, columns.size(), 0}, 1, sums);
    kernels::convert(sums.columns({0, columns.size()}), y.rows(tokens_of(tile)).columns(columns));
  };
  // In decode a thread takes several bands in a row, since each prefetches the start of the next.
  constexpr Index kTasksPerThread = 4;
  const Index step = decodes ? std::max<Index>(bands() / (kTasksPerThread * cpu.threads()), 1) : 1;
  cpu.run(divide_up(bands(), step) * tiles, [&](Worker& worker, Index task) {
    const Span own = piece({0, bands()}, step, task / tiles);
    for (Index band = own.begin; band < own.end; ++band) multiply(worker, band, task % tiles);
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
  const Type type = options.type.value_or(weights.type == Type::kBf16 ? Type::kBf16 : Type::kF32);
  require(type != Type::kF16, "weights are kept as f32, bf16 or int8, not f16");
  if (options.bias.shape() != Shape{}) {
    require_shape(options.bias, "bias", {1, 1, packed->outputs});
    packed->bias.resize(packed->outputs);
    copy(options.bias, View(packed->bias.data(), options.bias.shape()));
  }
  Runtime& runtime = Runtime::of(cpu);
  if (type == Type::kInt8 && options.quantize_inputs) packed->format = int8_weights(runtime, weights);
  if (!packed->format) packed->format = panel_weights(*packed, type);
  packed->memory = runtime.weights.take(packed->format->bytes());
  packed->format->place(packed->memory.get());
  runtime.run(packed->bands(), [&](Worker& worker, Index band) {
    // A band goes through scratch memory, so that it is still in the CPU's cache when it is packed.
    const kernels::ConstRows rows = read_outputs(worker, weights, packed->outputs_of(band));
    for (Index block = 0; block < packed->blocks_per_band(); ++block) {
      packed->format->pack_weights(worker, rows.columns(packed->inputs_of(block)), band, block);
    }
  });
  packed_ = std::move(packed);
}

Index Linear::inputs() const { return packed_ ? packed_->inputs : 0; }

Index Linear::outputs() const { return packed_ ? packed_->outputs : 0; }

std::size_t Linear::bytes() const { return packed_ ? packed_->format->bytes() : 0; }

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
  float floats[WeightGrid::kBlockInputs];
  for (Index block = 0; block < packed_->blocks_per_band(); ++block) {
    const Span inputs = packed_->inputs_of(block);
    packed_->format->read_weights(output / WeightGrid::kBlockOutputs, block,
                                  output % WeightGrid::kBlockOutputs, floats);
    kernels::convert({floats, Type::kF32, 1, inputs.size()}, rows_of_head(row, 0).columns(inputs));
  }
}

}  // namespace polyrope
