#include "polyrope/linear.h"

#include "attention/case.h"

namespace polyrope::testing {
namespace {

TEST(Linear, MatchesADoubleProductOnBothSidesOfEveryBlockEdge) {
  struct Size {
    Index tokens, inputs, outputs;
  };
  std::mt19937 random(4);
  Context cpu({.always_onednn = kAlwaysOneDnn});
  for (const Type type : {Type::kF32, Type::kBf16, Type::kInt8, Type::kInt4}) {
    for (const Size size :
         {Size{1, 513, 129}, Size{7, 3, 1}, Size{17, 256, 128}, Size{193, 258, 150}, Size{600, 31, 20}}) {
      const Tensor weights = Tensor::random(random, {size.outputs, 1, size.inputs});
      const Tensor bias = Tensor::random(random, {1, 1, size.outputs}, Type::kF16);
      const Tensor x = Tensor::random(random, {size.tokens, 1, size.inputs});
      const Linear linear(cpu, weights, {.bias = bias, .type = type});
      const Tensor y({size.tokens, 1, size.outputs});
      linear.apply(cpu, x, y);
      const reference::Matrix wanted =
          (x.values() * weights.values().transpose()).rowwise() + bias.values().row(0);
      EXPECT_LT(reference::error(y.values(), wanted), tolerance(type)) << name_of(type) << " " << size.tokens;

      const Tensor row({1, 1, size.inputs});
      linear.read_row(size.outputs - 1, row);
      EXPECT_LT(reference::error(row.values(), weights.values().bottomRows(1)), tolerance(type));
    }
  }
}

TEST(Linear, MultipliesInt8InBytesBesideOutlierChannels) {
  std::mt19937 random(6);
  Context cpu({.always_onednn = kAlwaysOneDnn});
  const Tensor weights = Tensor::random(random, {192, 1, 1000});
  reference::Matrix inputs = Tensor::random(random, {40, 1, 1000}).values().array() + 2;
  const std::vector<Index> outliers{5, 70, 999};
  inputs(Eigen::all, outliers) *= 300;
  const Tensor x(inputs, 1), y({40, 1, 192});
  const Linear linear(cpu, weights, {.type = Type::kInt8});
  linear.apply(cpu, x, y);
  EXPECT_LT(reference::error(y.values(), x.values() * weights.values().transpose()), 2.5e-2);
  EXPECT_EQ(share_in(Type::kInt8, cpu), cpu_has(Type::kInt8) ? 1 : 0);
  EXPECT_LT(linear.bytes(), 1.05 * 192 * 1000);

  // Rounding each token against its outliers alone would turn all other channels into zeros.
  reference::Matrix without_some = inputs;
  without_some.middleCols(300, 400).setZero();
  const Tensor other({40, 1, 192});
  linear.apply(cpu, Tensor(without_some, 1), other);
  EXPECT_LT(
      reference::error(y.values() - other.values(), (inputs - without_some) * weights.values().transpose()),
      4e-2);
}

TEST(Linear, HoldsInt8WhereOutlierChannelsHaveSmallWeights) {
  std::mt19937 random(8);
  Context cpu({.always_onednn = kAlwaysOneDnn});
  reference::Matrix weights = Tensor::random(random, {700, 1, 512}).values();
  reference::Matrix inputs = Tensor::random(random, {20, 1, 512}).values();
  const std::vector<Index> outliers{9, 300};
  inputs(Eigen::all, outliers) *= 200;
  weights(Eigen::all, outliers) /= 200;
  for (const bool quantize_inputs : {true, false}) {
    const Linear linear(cpu, Tensor(weights, 1), {.type = Type::kInt8, .quantize_inputs = quantize_inputs});
    const Tensor y({20, 1, 700});
    linear.apply(cpu, Tensor(inputs, 1), y);
    EXPECT_LT(reference::error(y.values(), inputs * weights.transpose()), quantize_inputs ? 4e-2 : 1e-2);
  }
}

TEST(Linear, HoldsIntegersOnASparseMatrix) {
  std::mt19937 random(10);
  Context cpu({.always_onednn = kAlwaysOneDnn});
  const Tensor identity(reference::Matrix::Identity(1024, 1024), 1), x = Tensor::random(random, {1, 1, 1024}),
                                                                     y({1, 1, 1024});
  Linear(cpu, identity, {.type = Type::kInt8}).apply(cpu, x, y);
  EXPECT_LT(reference::error(y.values(), x.values()), tolerance(Type::kInt8));
  // Transformed, these weights all have one size, which the codebooks are not made for.
  Linear(cpu, identity, {.type = Type::kInt4}).apply(cpu, x, y);
  EXPECT_LT(reference::error(y.values(), x.values()), 0.2);
}

TEST(Linear, GivesEachTokenOfASmallBatchTheBitsThatItGetsAlone) {
  std::mt19937 random(8);
  Context cpu({.always_onednn = kAlwaysOneDnn});
  const Tensor weights = Tensor::random(random, {150, 1, 600});
  const reference::Matrix inputs = Tensor::random(random, {Linear::kExactBatch, 1, 600}).values();
  for (const LinearOptions& options :
       std::vector<LinearOptions>{{.type = Type::kF32},
                                  {.type = Type::kBf16},
                                  {.type = Type::kInt8},
                                  {.type = Type::kInt8, .quantize_inputs = false},
                                  {.type = Type::kInt4}}) {
    const Linear linear(cpu, weights, options);
    for (Index tokens = 2; tokens <= inputs.rows(); ++tokens) {
      const Tensor y({tokens, 1, 150}), alone({1, 1, 150});
      linear.apply(cpu, Tensor(inputs.topRows(tokens), 1), y);
      linear.apply(cpu, Tensor(inputs.row(tokens - 1), 1), alone);
      ASSERT_EQ(y.values().row(tokens - 1), alone.values()) << name_of(*options.type) << tokens;
    }
  }
}

TEST(Linear, GivesEachTokenItsOwnBitsInInt8AndKeepsNaNToItsToken) {
  std::mt19937 random(7);
  Context cpu({.always_onednn = kAlwaysOneDnn});
  reference::Matrix weights = Tensor::random(random, {70, 1, 300}).values();
  const Linear linear(cpu, Tensor(weights, 1), {.type = Type::kInt8});
  reference::Matrix inputs = Tensor::random(random, {9, 1, 300}).values();
  inputs(2, 10) = NAN;
  inputs(3, 200) = HUGE_VAL;
  const Tensor y({9, 1, 70}), alone({1, 1, 70});
  linear.apply(cpu, Tensor(inputs, 1), y);
  linear.apply(cpu, Tensor(inputs.row(4), 1), alone);
  EXPECT_EQ(y.values().row(4), alone.values());
  EXPECT_FALSE(y.values().middleRows(2, 2).array().isFinite().any());

  if (!cpu_has(Type::kInt8)) return;
  weights(69, 299) = NAN;
  EXPECT_THAT([&] { Linear(cpu, Tensor(weights, 1), {.type = Type::kInt8}); }, Refuses("not finite"));
}

TEST(Linear, KeepsInt4InFourAndAQuarterBitsWithLessErrorThanAnyOneCodebook) {
  if (!cpu_has(Type::kInt8)) GTEST_SKIP() << "int4 is kept as int8 on this CPU";
  std::mt19937 random(9);
  Context cpu({.always_onednn = kAlwaysOneDnn});
  const Tensor weights = Tensor::random(random, {192, 1, 512}), x = Tensor::random(random, {30, 1, 512}),
               y({30, 1, 192});
  const Linear linear(cpu, weights, {.type = Type::kInt4});
  linear.apply(cpu, x, y);
  EXPECT_EQ(linear.bytes(), 192 * 512 * 17 / 32);
  // The best 16 levels for normal numbers, Lloyd and Max's, leave 0.097.
  EXPECT_LT(reference::error(y.values(), x.values() * weights.values().transpose()), 0.083);
  EXPECT_EQ(share_in(Type::kInt8, cpu), 1);
}

TEST(Linear, KeepsBf16WeightsExactlyAndInTheirOwnSize) {
  std::mt19937 random(5);
  Context cpu({.always_onednn = kAlwaysOneDnn});
  const Tensor weights = Tensor::random(random, {256, 1, 512}, Type::kBf16);
  const Linear linear(cpu, weights);
  const Tensor row({1, 1, 512});
  linear.read_row(131, row);
  EXPECT_EQ(row.values(), weights.values().row(131));
  EXPECT_EQ(linear.bytes(), 256 * 512 * sizeof(Bf16));
  EXPECT_THAT([&] { linear.read_row(256, row); }, Refuses("no output 256"));
  EXPECT_THAT([&] { linear.apply(cpu, row, row); }, Refuses("y has the shape [1, 1, 512]"));
}

}  // namespace
}  // namespace polyrope::testing
