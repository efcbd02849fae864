#include "polyrope/rotate.h"

#include "attention/case.h"

namespace polyrope::testing {
namespace {

TEST(Rotate, MatchesTheOracleAndItsInverseForEveryPairingWidthAndType) {
  std::mt19937 random(1);
  Context cpu;
  for (const Pairing pairing : {Pairing::kHalf, Pairing::kAdjacent}) {
    for (const Index width : {6, 30, 72, 128}) {
      for (const Type type : {Type::kF32, Type::kBf16, Type::kF16}) {
        Convention convention = three_axes(width);
        convention.rotary.pairing = pairing;
        convention.trained_length = 64;
        convention.scaling = {.type = Scaling::kYarn, .factor = 4};
        const Angles angles = mixed_prompt(convention, 110).angles();
        const Tensor x = Tensor::random(random, {110, 3, width}, type);
        const reference::Matrix original = x.values();
        const double allowed = type == Type::kF32 ? 2e-7 : (type == Type::kF16 ? 4e-4 : 3e-3);

        rotate(cpu, angles, x);
        EXPECT_LT(
            reference::error(x.values(), reference::rotated(original, angles.table(), angles.coordinates())),
            allowed);
        unrotate(cpu, angles, x);
        EXPECT_LT(reference::error(x.values(), original), allowed);
      }
    }
  }
}

TEST(Rotate, LeavesTheBitsOfChannelsOutsideTheTable) {
  const Convention convention{.rotary = {.head_dim = 256,
                                         .sections = {{"t", 11}, {"h", 11}, {"w", 10}},
                                         .order = Order::kInterleaved,
                                         .width = 64}};
  const Tensor x({10, 2, 256}, Type::kBf16);  // NaNs whose payload a conversion would change
  std::mt19937 random;
  copy(Tensor::random(random, {10, 2, 64}), x.view().channels({0, 64}));
  const Tensor untouched = x;  // NOLINT(performance-unnecessary-copy-*): x changes through its view
  Context cpu;
  rotate(cpu, small_prompt(convention).angles(), x);
  EXPECT_FALSE(x == untouched);
  for (Index row = 0; row < 20; ++row) {
    const auto rest = [row](const Tensor& of) {
      return of.view().channels({64, 256}).data(row / 2, row % 2);
    };
    EXPECT_EQ(std::memcmp(rest(x), rest(untouched), 192 * sizeof(Bf16)), 0);
  }
}

TEST(Rotate, IsRightAtPositionFourMillion) {
  const Convention convention{.rotary = {.head_dim = 128, .base = 1e6}};
  const Coordinates positions = Eigen::Vector4d(1048575, 4e6, 4000000.5, -3999999);
  const Angles angles = convention.angles(positions);
  EXPECT_NEAR(angles.cos_sin(0)[1], -0.3429189, 1e-7);
  EXPECT_NEAR(angles.cos_sin(0)[64 + 1], -0.9393650, 1e-7);

  std::mt19937 random(2);
  const Tensor x = Tensor::random(random, {4, 1, 128});
  const reference::Matrix wanted = reference::rotated(x.values(), angles.table(), positions);
  Context cpu;
  rotate(cpu, angles, x);
  EXPECT_LT(reference::error(x.values(), wanted), 2e-7);
}

TEST(Rotate, RotatesEachHeadByItsOwnTable) {
  const auto table = std::make_shared<RotaryTable>(
      RotaryTable{.head_dim = 4, .pairs = {{0, 2}, {1, 3}}, .frequencies = Eigen::MatrixXd::Random(2, 6)});
  const Coordinates positions = Coordinates::Random(9, 2) * 10;
  std::mt19937 random(3);
  const Tensor x = Tensor::random(random, {9, 6, 4});
  const reference::Matrix wanted = reference::rotated(x.values(), *table, positions);
  Context cpu;
  rotate(cpu, Angles(table, positions), x);
  EXPECT_LT(reference::error(x.values(), wanted), 2e-7);
  EXPECT_THAT([&] { rotate(cpu, Angles(table, positions), x.view().heads({0, 4})); }, Refuses("4 heads"));
}

TEST(Rotate, RefusesAnglesThatDoNotFit) {
  const Convention convention = three_axes(32);
  Context cpu;
  EXPECT_THAT([&] { rotate(cpu, small_prompt(convention).angles(), Tensor({9, 1, 32})); },
              Refuses("9 tokens"));
  EXPECT_THAT([&] { rotate(cpu, Angles(), Tensor({9, 1, 32})); }, Refuses("cover 0"));
  EXPECT_THAT([&] { convention.angles(Coordinates::Zero(4, 2)); }, Refuses("2 columns"));
  EXPECT_THAT([&] { convention.angles(Coordinates::Constant(4, 3, INFINITY)); }, Refuses("finite"));
}

}  // namespace
}  // namespace polyrope::testing
