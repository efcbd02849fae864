#include "polyrope/linear.h"

#include "base/require.h"
#include "linear/projection.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

WeightSource source_of(ConstView weights) {
  require(weights.tokens() > 0 && weights.heads() == 1 && weights.channels() > 0,
          "weights have the shape [{}, {}, {}], but must be [outputs, 1, inputs]", weights.tokens(),
          weights.heads(), weights.channels());
  return {.outputs = weights.tokens(),
          .inputs = weights.channels(),
          .type = weights.type(),
          .read = [weights](Span outputs, View rows) { copy(weights.tokens(outputs), rows); }};
}

/// Calls `visit(outputs, place)` for a band's share of each half of the weights: where it is in the source,
/// and where in the band.
template <class Visit>
void for_each_half(const Projection& projection, Index band, const Visit& visit) {
  const Span outputs = projection.outputs_of(band);
  for (Index half = 0; half < projection.halves(); ++half)
    visit(moved(outputs, half * projection.outputs()), moved({0, outputs.size()}, half * outputs.size()));
}

std::vector<float> bias_in_bands(const Projection& projection, ConstView bias) {
  std::vector<float> values(projection.grid.outputs + 2 * kernels::kColumnGroup);
  if (bias.shape() == Shape{}) return values;
  require_shape(bias, "bias", {1, 1, projection.grid.outputs});
  for (Index band = 0; band < projection.grid.bands(); ++band) {
    for_each_half(projection, band, [&](Span outputs, Span place) {
      float* to = &values[projection.grid.outputs_of(band).begin + place.begin];
      copy(bias.channels(outputs), View(to, {1, 1, place.size()}));
    });
  }
  return values;
}

/// The band goes through scratch memory, so that it is still in the CPU's cache when it is packed.
void pack_band(Worker& worker, const WeightSource& weights, Projection& projection, Index band) {
  const WeightGrid& grid = projection.grid;
  const View rows = room_for_weights(worker, weights, grid.outputs_of(band).size());
  for_each_half(projection, band,
                [&](Span outputs, Span place) { weights.read(outputs, rows.tokens(place)); });
  for (Index block = 0; block < grid.blocks_per_band(); ++block)
    projection.format->pack_weights(worker, rows_of_head(rows, 0).columns(grid.inputs_of(block)), band,
                                    block);
}

}  // namespace

static_assert(Linear::kExactBatch <= kernels::kFewRows, "more rows than that may get another kernel");

struct Linear::Packed : Projection {};

Linear::Linear(Context& cpu, ConstView weights, const LinearOptions& options)
    : Linear(cpu, source_of(weights), options) {}

Linear::Linear(Context& cpu, const WeightSource& weights, const LinearOptions& options) {
  require(weights.outputs > 0 && weights.inputs > 0 && weights.read,
          "a WeightSource needs outputs, inputs and a function that reads it");
  require(!options.gated || weights.outputs % 2 == 0, "gated weights have two halves, but these have {} rows",
          weights.outputs);
  const Type type = options.type.value_or(weights.type == Type::kBf16 ? Type::kBf16 : Type::kF32);
  require(type != Type::kF16, "weights are kept as f32, bf16, int8 or int4, not f16");
  require(options.quantize_inputs || type != Type::kInt4, "int4 weights always have quantized inputs");

  auto projection = std::make_shared<Packed>();
  projection->grid = {weights.inputs, weights.outputs};
  projection->activation = options.activation;
  projection->gated = options.gated;
  projection->bias = bias_in_bands(*projection, options.bias);
  Runtime& runtime = Runtime::of(cpu);
  const bool integers = type == Type::kInt8 || type == Type::kInt4;
  if (integers && options.quantize_inputs) projection->format = integer_weights(runtime, weights, type);
  if (!projection->format)
    projection->format = panel_weights(projection->grid, integers ? Type::kInt8 : type);
  projection->memory = runtime.weights.take(projection->format->bytes());
  projection->format->place(projection->memory.get());
  runtime.run(projection->grid.bands(),
              [&](Worker& worker, Index band) { pack_band(worker, weights, *projection, band); });
  projection_ = std::move(projection);
}

Index Linear::inputs() const { return projection_ ? projection_->grid.inputs : 0; }

Index Linear::outputs() const { return projection_ ? projection_->outputs() : 0; }

std::size_t Linear::bytes() const { return projection_ ? projection_->format->bytes() : 0; }

void Linear::apply(Context& cpu, ConstView x, View y, const Fusion& fusion) const {
  require(projection_ != nullptr, "this Linear has no weights");
  const Linear* then = fusion.then;
  require(!then || then->inputs() == outputs(),
          "this Linear has {} outputs, but the one after it has {} inputs", outputs(),
          then ? then->inputs() : 0);
  require_shape(x, "x", {x.tokens(), 1, inputs()});
  require_shape(y, "y", {x.tokens(), 1, then ? then->outputs() : outputs()});
  require_writable(y, "y");
  require_same_or_apart(y, "y", x, "x");
  require(!fusion.accumulate || y.type() == Type::kF32, "y is {}, but must be f32 to be added to",
          name_of(y.type()));
  if (fusion.norm) fusion.norm->require_width(inputs());
  Runtime::of(cpu).start_call();
  project(Runtime::of(cpu), *projection_, then ? then->projection_.get() : nullptr, fusion,
          rows_of_head(x, 0), rows_of_head(y, 0));
}

void Linear::read_row(Index output, View row) const {
  require(output >= 0 && output < outputs(), "there is no output {} among {}", output, outputs());
  require(!projection_->gated,
          "an output of a gated Linear has two rows of weights, so it cannot be read back");
  require_shape(row, "row", {1, 1, inputs()});
  float floats[WeightGrid::kBlockInputs];
  for (Index block = 0; block < projection_->grid.blocks_per_band(); ++block) {
    const Span inputs = projection_->grid.inputs_of(block);
    projection_->format->read_weights(output / WeightGrid::kBlockOutputs, block,
                                      output % WeightGrid::kBlockOutputs, floats);
    kernels::convert({floats, Type::kF32, 1, inputs.size()}, rows_of_head(row, 0).columns(inputs));
  }
}

}  // namespace polyrope
