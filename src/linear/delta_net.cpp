// A task takes one value head through all the tokens, a few at a time. The state holds each head's matrix,
// and then the last unfiltered rows, which the convolution needs.
#include "polyrope/delta_net.h"

#include <cmath>

#include "base/bounds.h"
#include "kernels/delta_rule.h"
#include "kernels/denormals.h"
#include "kernels/norm.h"
#include "runtime/runtime.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

/// Their queries and keys stay in the second-level cache while each strip of the state meets them.
constexpr Index kChunkTokens = 64;

Index padded_values(const DeltaNet& layer) { return round_up(layer.value_dim, kernels::kStateStrip); }

Index matrix_floats(const DeltaNet& layer) { return layer.key_dim * padded_values(layer); }

void require_layer(const DeltaNet& layer) {
  constexpr Index kMost = 4096;
  require_within("key_heads", layer.key_heads, 1, kMost);
  require_within("value_heads", layer.value_heads, 1, kMost);
  require_within("key_dim", layer.key_dim, 1, kMost);
  require_within("value_dim", layer.value_dim, 1, kMost);
  require_within("the number of the filter's taps", layer.filter.tokens(), 1, kernels::kMaxTaps);
  require(layer.value_heads % layer.key_heads == 0, "{} value heads cannot share {} key heads evenly",
          layer.value_heads, layer.key_heads);
}

void require_tensors(const DeltaNet& layer, const DeltaNetInputs& in, std::span<float> state, View out) {
  require(std::ssize(state) == layer.state_floats(), "the state has {} floats, but the layer needs {}",
          state.size(), layer.state_floats());
  require(std::ssize(layer.a_log) == layer.value_heads && layer.dt_bias.size() == layer.a_log.size(),
          "a_log and dt_bias need a number for each of the {} value heads", layer.value_heads);
  layer.norm.require_width(layer.value_dim);
  const Index tokens = in.qkv.tokens();
  const auto require_floats = [](ConstView view, std::string_view name, Shape shape) {
    require_shape(view, name, shape);
    require(view.type() == Type::kF32, "{} is {}, but must be f32", name, name_of(view.type()));
  };
  require_floats(out, "out", {tokens, layer.value_heads, layer.value_dim});
  require_writable(out, "out");
  const auto require_input = [&](ConstView view, std::string_view name, Index rows, Index width) {
    require_floats(view, name, {rows, 1, width});
    require_apart(out, "out", view, name);
  };
  require_input(layer.filter, "the filter", layer.filter.tokens(), layer.channels());
  require_input(in.qkv, "qkv", tokens, layer.channels());
  require_input(in.z, "z", tokens, layer.value_heads * layer.value_dim);
  require_input(in.b, "b", tokens, layer.value_heads);
  require_input(in.a, "a", tokens, layer.value_heads);
}

kernels::DeltaStep step_of(const DeltaNet& layer, const DeltaNetInputs& in, Index token, Index head) {
  const float a = static_cast<const float*>(in.a.data(token))[head] + layer.dt_bias[head];
  const float b = static_cast<const float*>(in.b.data(token))[head];
  const float softplus = std::max(a, 0.0F) + std::log1p(std::exp(-std::abs(a)));
  return {.decay = std::exp(-std::exp(layer.a_log[head]) * softplus), .rate = 1 / (1 + std::exp(-b))};
}

void run_head(Worker& worker, const DeltaNet& layer, const DeltaNetInputs& in, kernels::ConstRows earlier,
              Index head, float* matrix, kernels::Rows out) {
  [[maybe_unused]] const kernels::FlushDenormals flush;
  const Index keys = layer.key_heads * layer.key_dim;
  const Span key = moved({0, layer.key_dim}, head / (layer.value_heads / layer.key_heads) * layer.key_dim);
  const Span value = moved({0, layer.value_dim}, head * layer.value_dim);
  for_each_piece({0, out.count}, kChunkTokens, [&](Span tokens) {
    const auto filtered = [&](Span channels, Buffer& memory, Index width) {
      const kernels::Rows rows{memory.reserve<float>(tokens.size() * width), Type::kF32, tokens.size(),
                               width};
      if (width > channels.size()) std::fill_n(rows.row<float>(0), rows.count * width, 0.0F);
      kernels::convolve_silu(rows_of_head(layer.filter, 0).columns(channels), earlier.columns(channels),
                             rows_of_head(in.qkv, 0).columns(channels), tokens.begin,
                             rows.columns({0, channels.size()}));
      return rows;
    };
    const kernels::Rows q = filtered(key, worker.unpacked, layer.key_dim);
    const kernels::Rows k = filtered(moved(key, keys), worker.scores, layer.key_dim);
    const kernels::Rows v = filtered(moved(value, 2 * keys), worker.weighted, padded_values(layer));
    kernels::DeltaStep steps[kChunkTokens];
    for (Index row = 0; row < tokens.size(); ++row) steps[row] = step_of(layer, in, tokens.begin + row, head);
    kernels::normalize_keys(q, k, steps);
    kernels::delta_rule(q, k, steps, v, matrix);
    kernels::normalize(v.columns({0, layer.value_dim}),
                       {layer.norm.weight, layer.norm.bias, layer.norm.epsilon}, out.rows(tokens));
    kernels::multiply_by_silu(rows_of_head(in.z, 0).rows(tokens).columns(value), out.rows(tokens));
  });
}

}  // namespace

Index DeltaNet::state_floats() const {
  require_layer(*this);
  return value_heads * matrix_floats(*this) + (filter.tokens() - 1) * channels();
}

void gated_delta_net(Context& cpu, const DeltaNet& layer, const DeltaNetInputs& in, std::span<float> state,
                     View out) {
  require_tensors(layer, in, state, out);
  const kernels::Rows earlier{state.data() + layer.value_heads * matrix_floats(layer), Type::kF32,
                              layer.filter.tokens() - 1, layer.channels()};
  Runtime::of(cpu).run(layer.value_heads, [&](Worker& worker, Index head) {
    run_head(worker, layer, in, earlier, head, &state[head * matrix_floats(layer)], rows_of_head(out, head));
  });
  for (Index row = 0; row < earlier.count && in.qkv.tokens() > 0; ++row) {
    const Index source = row + in.qkv.tokens() - earlier.count;
    const void* from = source < 0 ? earlier.at(source + earlier.count) : in.qkv.data(source);
    std::copy_n(static_cast<const float*>(from), earlier.width, earlier.row<float>(row));
  }
}

}  // namespace polyrope
