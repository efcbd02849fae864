#include "vlm/layers/merger.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "vlm/layers/norm_weights.h"

namespace polyrope::vlm {
namespace {

Merger::Step norm_step(NormWeights norm) {
  return [norm = std::move(norm)](Context& cpu, TokenMatrix<>& x) { norm.apply(cpu, x); };
}

Merger::Step linear_step(const Linear& first, const std::optional<Linear>& second = {}) {
  return [=](Context& cpu, TokenMatrix<>& x) { x = project(cpu, first, x, second ? &*second : nullptr); };
}

Merger::Step join_step(Index patches, bool channels_first) {
  return [=](Context& cpu, TokenMatrix<>& x) {
    // A token's patches are neighbours, so joining them only changes where the rows end.
    const Index width = x.cols();
    x.resize(x.rows() / patches, patches * width);  // at one size, Eigen keeps the values
    if (!channels_first) return;
    for_each_row(cpu, x.rows(), [&](Index token) {
      const TokenMatrix<> by_patch = TokenMatrix<>::Map(&x(token, 0), patches, width);
      TokenMatrix<>::Map(&x(token, 0), width, patches) = by_patch.transpose();
    });
  };
}

void gelu_step(Context& cpu, TokenMatrix<>& x) {
  for_each_row(cpu, x.rows(), [&](Index row) {
    for (float& value : x.row(row)) value *= std::erfc(-value / std::numbers::sqrt2_v<float>) / 2;
  });
}

}  // namespace

Merger::Merger(Weights& weights, const std::string& prefix, std::span<const MergerStep> steps,
               const Architecture& architecture, Index patches_per_token) {
  const Index outputs = architecture.decoder.width;
  Index width = architecture.encoder.width;
  const auto load = [&](const MergerStep& step) -> Step {
    const auto module = [&](std::size_t index) { return prefix + step.modules[index]; };
    switch (step.kind) {
      case MergerStep::kNorm:
        return norm_step({weights, module(0), width, architecture.encoder.norms});
      case MergerStep::kLayerNorm:
        return norm_step({weights, module(0), width, {NormStyle::kLayer, 1e-5F}});
      case MergerStep::kJoin:
      case MergerStep::kJoinChannelsFirst:
        width *= patches_per_token;
        return join_step(patches_per_token, step.kind == MergerStep::kJoinChannelsFirst);
      case MergerStep::kGelu:
        return gelu_step;
      case MergerStep::kProjection:
        return linear_step(weights.linear({{module(0), outputs}}, std::exchange(width, outputs), step.bias));
      case MergerStep::kMlp: {
        const Linear hidden =
            weights.linear({{module(0), width}}, width, step.bias, {.activation = Activation::kGelu});
        return linear_step(hidden,
                           weights.linear({{module(1), outputs}}, std::exchange(width, outputs), step.bias));
      }
      case MergerStep::kGatedMlp: {
        const Index inner = 3 * width;
        const Linear hidden =
            weights.linear({{module(0), inner}, {module(1), inner}}, std::exchange(width, outputs), step.bias,
                           {.activation = architecture.encoder.activation, .gated = true});
        return linear_step(hidden, weights.linear({{module(2), outputs}}, inner, step.bias));
      }
    }
    std::unreachable();
  };
  for (const MergerStep& step : steps) steps_.push_back(load(step));
}

TokenMatrix<> Merger::apply(Context& cpu, TokenMatrix<> patches) const {
  for (const Step& step : steps_) step(cpu, patches);
  return patches;
}

}  // namespace polyrope::vlm
