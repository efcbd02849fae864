#include "polyrope/absolute.h"

#include <gmock/gmock.h>

#include <cmath>

#include "support/refusal.h"

namespace polyrope::testing {
namespace {

/// Each entry holds its own number.
TokenMatrix<> numbered(Index entries) { return Eigen::VectorXf::LinSpaced(entries, 0, entries - 1.0F); }

TEST(Sinusoidal, IsTheOriginalTransformersFormula) {
  const Coordinates positions{{0}, {7}, {4000000}};
  const TokenMatrix<> embeddings =
      sinusoidal_embeddings({.head_dim = 512, .pairing = Pairing::kAdjacent}, positions);
  for (Index token = 0; token < 3; ++token) {
    for (int i = 0; i < 256; ++i) {
      const double angle = positions(token) / std::pow(10000, 2.0 * i / 512);
      EXPECT_NEAR(embeddings(token, 2 * i), std::sin(angle), 1e-7);
      EXPECT_NEAR(embeddings(token, 2 * i + 1), std::cos(angle), 1e-7);
    }
  }
}

TEST(Sinusoidal, TakesAnyAxisSplit) {
  const Rotary layout{
      .head_dim = 6, .sections = {{"h", 1}, {"w", 1}}, .ladder = Ladder::kPerAxis, .width = 4};
  const TokenMatrix<> expected{{std::sin(2.0F), std::sin(3.0F), std::cos(2.0F), std::cos(3.0F), 0, 0}};
  EXPECT_TRUE(sinusoidal_embeddings(layout, Coordinates{{2, 3}}).isApprox(expected));
}

TEST(Learned, LooksUpWholePositions) {
  EXPECT_EQ(learned_embeddings(numbered(6), Coordinates{{5}, {0}, {2}}), TokenMatrix<>({{5}, {0}, {2}}));
  EXPECT_EQ(learned_embeddings(numbered(6), Coordinates{{1, 0}, {0, 2}}, {.extents = {2, 3}}),
            TokenMatrix<>({{3}, {2}}));
}

TEST(Learned, RefusesAPositionThatItLacksUnlessAskedToInterpolate) {
  for (const double position : {6.0, -1.0, 0.5, std::nan("")}) {
    EXPECT_THAT([&] { learned_embeddings(numbered(6), Coordinates{{position}}); }, Refuses("interpolation"));
  }
  EXPECT_FLOAT_EQ(learned_embeddings(numbered(6), Coordinates{{7}}, {.interpolate_to = {11}})(0), 3.5);
  EXPECT_THAT([] { learned_embeddings(numbered(6), Coordinates{{11}}, {.interpolate_to = {11}}); },
              Refuses("from 0 to 10"));
  EXPECT_THAT([] { learned_embeddings(numbered(6), Coordinates{{0, 0}}, {.extents = {2, 2}}); },
              Refuses("6 rows"));
  EXPECT_THAT([] { learned_embeddings(numbered(6), Coordinates{{0, 0}}); }, Refuses("2 columns"));
}

TEST(Learned, InterpolatesWithItsCornersAligned) {
  const Coordinates positions{{0, 0}, {0, 1}, {1, 2}, {2, 3}};
  const TokenMatrix<> read =
      learned_embeddings(numbered(48 * 48), positions, {.extents = {48, 48}, .interpolate_to = {3, 4}});
  for (Index token = 0; token < 4; ++token) {
    EXPECT_FLOAT_EQ(read(token), 48 * 23.5 * positions(token, 0) + 47.0 / 3 * positions(token, 1));
  }
}

}  // namespace
}  // namespace polyrope::testing
