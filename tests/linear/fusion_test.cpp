#include <cmath>
#include <numbers>

#include "attention/case.h"
#include "polyrope/linear.h"

namespace polyrope::testing {
namespace {

double activated(Activation activation, double x) {
  if (activation == Activation::kSilu) return x / (1 + std::exp(-x));
  if (activation == Activation::kQuickGelu) return x / (1 + std::exp(-1.702 * x));
  if (activation == Activation::kGelu) return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

reference::Matrix normalized(reference::Matrix x, const Norm& norm) {
  for (Index row = 0; row < x.rows(); ++row) {
    if (!norm.bias.empty()) x.row(row).array() -= x.row(row).mean();
    const double size = std::sqrt(x.row(row).squaredNorm() / static_cast<double>(x.cols()) + norm.epsilon);
    for (Index i = 0; i < x.cols(); ++i)
      x(row, i) = x(row, i) / size * norm.weight[i] + (norm.bias.empty() ? 0 : norm.bias[i]);
  }
  return x;
}

std::vector<float> waves(Index count, float offset) {
  std::vector<float> values(count);
  for (Index i = 0; i < count; ++i) values[i] = offset + std::sin(static_cast<float>(i)) / 2;
  return values;
}

TEST(Fusion, HasActivationsThatFollowTheirFormulas) {
  reference::Matrix inputs(403, 1);
  for (Index step = 0; step < 401; ++step) inputs(step) = static_cast<float>(step - 200) / 20;
  inputs(401) = -3e19;
  inputs(402) = 3e19;
  Context cpu;
  using enum Activation;
  for (const Activation activation : {kSilu, kQuickGelu, kTanhGelu, kGelu}) {
    const Tensor y({1, 1, 403});
    Linear(cpu, Tensor(inputs, 1), {.activation = activation})
        .apply(cpu, Tensor(reference::Matrix::Ones(1, 1), 1), y);
    const reference::Matrix outputs = y.values();
    for (Index i = 0; i < inputs.size(); ++i)
      ASSERT_NEAR(outputs(i), activated(activation, inputs(i)), 1e-6 * std::max(1.0, std::abs(inputs(i))))
          << inputs(i);
  }
}

TEST(Fusion, RunsAWholeMlpInPlaceInEveryType) {
  struct Size {
    Index tokens, width, hidden;
    bool gated;
  };
  std::mt19937 random(11);
  Context cpu({.threads = 2, .always_onednn = kAlwaysOneDnn}),
      alone({.threads = 1, .always_onednn = kAlwaysOneDnn});
  for (const auto [tokens, width, hidden, gated] : {Size{1, 270, 333, true}, Size{19, 66, 257, false},
                                                    Size{210, 42, 280, true}, Size{601, 10, 7, true}}) {
    const Index rows = gated ? 2 * hidden : hidden;
    const Tensor up = Tensor::random(random, {rows, 1, width}, Type::kF32, 1 / std::sqrt(width));
    const Tensor down = Tensor::random(random, {width, 1, hidden}, Type::kF32, 1 / std::sqrt(hidden));
    const Tensor bias = Tensor::random(random, {1, 1, rows}), x = Tensor::random(random, {tokens, 1, width});
    const std::vector<float> scales = waves(width, 1), offsets = waves(gated ? 0 : width, 0);
    const Norm norm{scales, offsets, 0.1F};

    const reference::Matrix sums =
        (normalized(x.values(), norm) * up.values().transpose()).rowwise() + bias.values().row(0);
    reference::Matrix active = sums.leftCols(hidden);
    for (Index i = 0; i < active.size(); ++i) {
      const Index row = i / hidden, column = i % hidden;
      active(row, column) =
          activated(Activation::kSilu, sums(row, column)) * (gated ? sums(row, hidden + column) : 1);
    }
    const reference::Matrix wanted = active * down.values().transpose();

    for (const Type type : {Type::kF32, Type::kBf16, Type::kInt8, Type::kInt4}) {
      const Linear first(cpu, up,
                         {.bias = bias, .type = type, .activation = Activation::kSilu, .gated = gated});
      const Linear second(cpu, down, {.type = type});
      const Tensor y(x.values(), 1), on_one_thread(x.values(), 1);
      first.apply(cpu, y, y, {.norm = norm, .then = &second, .accumulate = true});
      first.apply(alone, x, on_one_thread, {.norm = norm, .then = &second, .accumulate = true});
      // Two projections, each within its type's bound.
      EXPECT_LT(reference::error(y.values() - x.values(), wanted), 2 * tolerance(type))
          << name_of(type) << " " << tokens;
      EXPECT_EQ(y, on_one_thread);
    }
  }
}

TEST(Fusion, TakesAndGivesNarrowTensors) {
  std::mt19937 random(12);
  Context cpu;
  const Tensor weights = Tensor::random(random, {2 * 75, 1, 40}),
               x = Tensor::random(random, {3, 1, 40}, Type::kF16);
  const std::vector<float> scales = waves(40, 1);
  const Linear linear(cpu, weights, {.activation = Activation::kGelu, .gated = true});
  const Tensor narrow({3, 1, 75}, Type::kBf16), wide({3, 1, 75});
  linear.apply(cpu, x, narrow, {.norm = Norm{scales}});
  linear.apply(cpu, Tensor(x.values(), 1), wide, {.norm = Norm{scales}});
  EXPECT_EQ(narrow, Tensor(wide.values(), 1, Type::kBf16));

  EXPECT_THAT([&] { linear.apply(cpu, x, narrow, {.accumulate = true}); }, Refuses("must be f32"));
  EXPECT_THAT([&] { linear.apply(cpu, x, wide, {.then = &linear}); },
              Refuses("75 outputs, but the one after it has 40"));
  EXPECT_THAT([&] { linear.apply(cpu, x, wide, {.norm = Norm{}}); }, Refuses("the norm has 0 weights"));
  EXPECT_THAT([&] { linear.read_row(0, x.view().tokens({0, 1})); }, Refuses("gated"));
  EXPECT_THAT([&] { Linear(cpu, x, {.gated = true}); }, Refuses("3 rows"));
}

TEST(Norm, FollowsItsFormulaInEachHead) {
  std::mt19937 random(13);
  Context cpu;
  const std::vector<float> scales = waves(37, 1), offsets = waves(37, 0);
  for (const Norm& norm : {Norm{scales, {}, 0.5F}, Norm{scales, offsets, 0.5F}}) {
    const Tensor x(Tensor::random(random, {5, 2, 37}).values().array() + 99, 2);
    const reference::Matrix wanted = normalized(x.values().rightCols(37), norm);
    normalize(cpu, norm, x, x);
    EXPECT_LT(reference::error(x.values().rightCols(37), wanted), 1e-5);
  }
}

}  // namespace
}  // namespace polyrope::testing
