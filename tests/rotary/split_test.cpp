#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "polyrope/convention.h"
#include "support/refusal.h"

namespace polyrope::testing {
namespace {

/// The initial of each column's axis, or a dot.
std::string diagram_of(const Rotary& rotary, const Scaling& scaling = {}, const Lengths& lengths = {}) {
  const RotaryTable table = rotary.table(scaling, lengths);
  std::string marks(table.frequencies.cols(), '.');
  for (Index column = 0; column < table.frequencies.cols(); ++column) {
    for (Index axis = 0; axis < table.axes(); ++axis) {
      if (table.frequencies(axis, column) != 0) marks[column] = rotary.axis_names()[axis][0];
    }
  }
  return marks;
}

std::string repeated(const std::string& part, int times) {
  return times == 0 ? "" : part + repeated(part, times - 1);
}

TEST(Split, DealsBlocksOrTurns) {
  EXPECT_EQ(diagram_of(Convention::load("qwen2.5-vl").rotary),
            repeated("t", 16) + repeated("h", 24) + repeated("w", 24));
  EXPECT_EQ(diagram_of(Convention::load("qwen3-vl").rotary), repeated("thw", 20) + "tttt");
  EXPECT_EQ(diagram_of(Convention::load("ernie-4.5-vl").rotary), repeated("hw", 22) + repeated("t", 20));
}

TEST(Split, InterleavingGivesEveryAxisItsShare) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 50; ++trial) {
    const int t = static_cast<int>(random() % 33);
    const int h = static_cast<int>(random() % (33 - t));
    const std::string marks = diagram_of(
        {.head_dim = 64, .sections = {{"t", t}, {"h", h}, {"w", 32 - t - h}}, .order = Order::kInterleaved});
    EXPECT_EQ(std::count(marks.begin(), marks.end(), 't'), t);
    EXPECT_EQ(std::count(marks.begin(), marks.end(), 'h'), h);
    EXPECT_EQ(std::count(marks.begin(), marks.end(), 'w'), 32 - t - h);
  }
}

TEST(Split, FollowsAListOrGivesEachHeadAnAxis) {
  EXPECT_EQ(diagram_of({.head_dim = 8, .order = Order::kListed, .pair_axes = {"y", "none", "x", "y"}}),
            "y.xy");
  EXPECT_EQ(
      diagram_of({.head_dim = 4, .sections = {{"t", 1}, {"h", 2}, {kNoAxis, 1}}, .order = Order::kPerHead}),
      "tthhhh..");
}

TEST(Split, ReplacingItKeepsTheColumnsOfTheCoordinates) {
  Rotary rotary = Convention::load("qwen2-vl").rotary;
  rotary.split({{"w", 32}, {"h", 32}}, Order::kInterleaved);
  EXPECT_THAT(rotary.axis_names(), ::testing::ElementsAre("t", "h", "w"));
  EXPECT_EQ(diagram_of(rotary), repeated("wh", 32));
  rotary.split({{"x", 60}, {"y", 4}});
  EXPECT_THAT(rotary.axis_names(), ::testing::ElementsAre("x", "y"));
}

TEST(Split, AWrongSumIsRefusedAndChangesNothing) {
  Convention convention = Convention::load("qwen3.5");
  const Convention before = convention;
  EXPECT_THAT([&] { convention.set_sections({11, 11, 11}); }, Refuses("sections add up to 33 pairs"));
  EXPECT_THAT([&] { convention.set_sections({16, 16}); }, Refuses("2 sections were given"));
  EXPECT_THAT([&] { convention.rotary.split({{"t", 64}}); }, Refuses("sections"));
  EXPECT_EQ(convention, before);
  convention.set_sections({2, 15, 15});
  EXPECT_THAT(diagram_of(convention.rotary), ::testing::StartsWith("thwthwhhw"));
}

Convention fitted(const char* preset, int head_dim) {
  Convention convention = Convention::load(preset);
  convention.set_head_dim(head_dim);
  return convention;
}

TEST(Split, KeepsItsSharesOnAnotherHeadWidth) {
  EXPECT_EQ(diagram_of(fitted("qwen2-vl", 32).rotary), "tttthhhhhhwwwwww");
  EXPECT_EQ(diagram_of(fitted("qwen3-vl", 24).rotary), "thwthwthwthw");
  EXPECT_EQ(diagram_of(fitted("hope", 16).rotary), "hwhwhw..");
  EXPECT_EQ(diagram_of(fitted("videorope", 8).rotary), "hwtt");
  EXPECT_EQ(diagram_of(fitted("layout", 12).rotary), "txywhd");
  EXPECT_EQ(fitted("qwen3.5", 64).rotary.width, 16);
  EXPECT_EQ(fitted("deepseek-v3", 32).rotary.first_channel, 22);
  EXPECT_EQ(fitted("mhrope", 64).rotary.sections, Convention::load("mhrope").rotary.sections);
  EXPECT_THAT([] { fitted("layout", 10); }, Refuses("5 pairs are too few"));
  EXPECT_THAT([] { fitted("rope-mixed", 32); }, Refuses("fits only its own head_dim, 64"));
  EXPECT_THAT([] { fitted("rope", -2); }, Refuses("head_dim"));
}

TEST(Split, OfEveryPresetComesBackFromTwiceTheHeadWidth) {
  for (const std::string& name : Convention::presets()) {
    const Convention preset = Convention::load(name);
    if (!preset.rotary.frequencies.empty()) continue;
    Convention wide = fitted(name.c_str(), 2 * preset.rotary.head_dim);
    EXPECT_EQ(wide.rotary.pairs(), 2 * preset.rotary.pairs()) << name;
    wide.set_head_dim(preset.rotary.head_dim);
    EXPECT_EQ(wide, preset) << name;
  }
}

TEST(Split, SurvivesEveryScaling) {
  const Rotary rotary = Convention::load("qwen3-vl").rotary;
  for (const char* scaling : {"linear:4", "ntk:4", "dynamic:4", "tiered", "yarn:4", "llama3:4"}) {
    EXPECT_EQ(diagram_of(rotary, Scaling::parse(scaling), {.trained = 1024, .current = 5000}),
              diagram_of(rotary));
  }
}

TEST(Ladders, AreSharedOrRestartOnEachAxis) {
  Rotary rotary{.head_dim = 12, .base = 64, .sections = {{"h", 3}, {"w", 3}}};
  const auto speeds = [&] { return Eigen::RowVectorXd(rotary.table().frequencies.colwise().sum()); };
  EXPECT_TRUE(speeds().isApprox(Eigen::RowVectorXd{{1, 0.5, 0.25, 0.125, 0.0625, 0.03125}}));
  rotary.ladder = Ladder::kPerAxis;
  EXPECT_TRUE(speeds().isApprox(Eigen::RowVectorXd{{1, 0.25, 0.0625, 1, 0.25, 0.0625}}));
  rotary.ladder = Ladder::kStaggered;
  EXPECT_TRUE(speeds().isApprox(Eigen::RowVectorXd{{1, 0.25, 0.0625, 0.5, 0.125, 0.03125}}));
}

TEST(Pairings, MayLieAnywhereInTheHead) {
  using Pairs = std::vector<ChannelPair>;
  Rotary rotary{.head_dim = 16, .sections = {{"h", 2}, {"w", 1}}, .width = 6, .first_channel = 4};
  EXPECT_EQ(rotary.table().pairs, Pairs({{4, 7}, {5, 8}, {6, 9}}));
  rotary.pairing = Pairing::kAdjacent;
  EXPECT_EQ(rotary.table().pairs, Pairs({{4, 5}, {6, 7}, {8, 9}}));
  rotary.pairing = Pairing::kHalfPerAxis;
  EXPECT_EQ(rotary.table().pairs, Pairs({{4, 6}, {5, 7}, {8, 9}}));
}

TEST(Pairings, APartialWidthLeavesTheOtherChannelsOut) {
  const RotaryTable table = Convention::load("qwen3.5").table();
  EXPECT_EQ(table.head_dim, 256);
  ASSERT_EQ(table.pairs.size(), 32);
  for (int pair = 0; pair < 32; ++pair) EXPECT_EQ(table.pairs[pair], ChannelPair({pair, pair + 32}));
}

TEST(ConventionAngles, RowAndColumnMoveExactlyTheirOwnPairs) {
  for (const char* name : {"qwen2.5-vl", "qwen3-vl"}) {
    const Convention convention = Convention::load(name);
    const Coordinates wider{{2, 3, 4, 9}, {2, 2, 2, 9}};
    const Angles angles = convention.angles(wider.leftCols(3));
    const std::string marks = diagram_of(convention.rotary);
    for (int pair = 0; pair < 64; ++pair) {
      EXPECT_EQ(angles.cos_sin(0)[64 + pair] != angles.cos_sin(1)[64 + pair], marks[pair] != 't') << pair;
    }
  }
}

TEST(ConventionAngles, EqualAxesOnASharedLadderAreOneAxis) {
  const Angles three = Convention::load("qwen3-vl").angles(Coordinates{{77.5, 77.5, 77.5}});
  const Angles one = Convention{.rotary = {.base = 5e6}}.angles(Coordinates{{77.5}});
  EXPECT_TRUE(std::equal(one.cos_sin(0).begin(), one.cos_sin(0).end(), three.cos_sin(0).begin()));
}

TEST(ConventionAngles, AreRightAtMillionsOfPositions) {
  const Angles angles = Convention{.rotary = {.base = 1e6}}.angles(Coordinates{{1048575}, {4000000}});
  EXPECT_NEAR(angles.cos_sin(0)[1], -0.3429189, 1e-7);
  EXPECT_NEAR(angles.cos_sin(0)[65], -0.9393650, 1e-7);
  for (int pair = 0; pair < 64; ++pair) {
    const long double angle = 4000000 * std::pow(1e6L, -pair / 64.0L);
    EXPECT_NEAR(angles.cos_sin(1)[pair], std::cos(angle), 1e-7);
    EXPECT_NEAR(angles.cos_sin(1)[64 + pair], std::sin(angle), 1e-7);
  }
}

TEST(RotaryFields, ThatDisagreeAreRefusedByName) {
  const std::vector<std::pair<Rotary, std::string>> cases = {
      {{.head_dim = 0}, "head_dim"},
      {{.head_dim = 1 << 30}, "head_dim"},
      {{.head_dim = 7}, "even"},
      {{.base = NAN}, "base"},
      {{.width = 130}, "width"},
      {{.first_channel = -2}, "first_channel"},
      {{.sections = {{"t", 65}, {"h", -1}}}, "negative"},
      {{.sections = {{"", 64}}}, "a name of its own"},
      {{.sections = {{"z", 64}}, .axes = {"t"}}, "\"z\""},
      {{.axes = {"t", "t"}}, "a name of its own"},
      {{.order = Order::kListed, .pair_axes = {"t"}}, "pair_axes has 1"},
      {{.pair_axes = {"t"}}, "listed"},
      {{.order = Order::kPerHead}, "heads"},
      {{.ladder = Ladder::kStaggered}, "staggered"},
      {{.pairing = Pairing::kHalfPerAxis}, "half_per_axis"},
      {{.frequencies = {{1, 2, 3}}}, "multiple of the 64 pairs"},
      {{.head_dim = 2, .axes = {"h", "w"}, .frequencies = {{1}}}, "1 rows"},
  };
  for (const auto& each : cases) EXPECT_THAT([&] { each.first.table(); }, Refuses(each.second));
}

}  // namespace
}  // namespace polyrope::testing
