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
  for (const Type type : {Type::kF32, Type::kBf16, Type::kInt8}) {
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
