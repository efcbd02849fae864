#include <gmock/gmock.h>

#include <cmath>

#include "polyrope/sequence.h"
#include "support/refusal.h"

namespace polyrope::testing {
namespace {

/// The base of a plain ladder, from its second rung.
double base_of(const RotaryTable& table) {
  return std::pow(table.frequencies.col(1).sum(), -std::ssize(table.pairs));
}

TEST(Scalings, GiveTheirPublishedFrequenciesAndGains) {
  struct Case {
    const char* flag;
    Lengths lengths;
    Eigen::RowVector4d frequencies;
    double gain = 1;
  };
  const Case cases[] = {
      {"none", {1024, 9000}, {1, 0.1, 0.01, 0.001}},
      {"linear:4", {}, {0.25, 0.025, 0.0025, 0.00025}},
      {"ntk:8", {}, {1, 0.05, 0.0025, 0.000125}},
      {"dynamic:4", {4096, 100}, {1, 0.1, 0.01, 0.001}},
      {"dynamic:4", {4096, 8192}, {1, 0.0584804, 0.00341995, 0.0002}},
      {"yarn:4", {1024}, {1, 0.075, 0.005, 0.00025}, 1.138629},
      {"yarn:4,mscale=1,mscale_all_dim=0.5", {1024}, {1, 0.075, 0.005, 0.00025}, 1.064822},
      {"yarn:4,truncate=false,gain=2", {1024}, {1, 0.0853986, 0.00355697, 0.00025}, 2},
      {"llama3:4", {1024}, {1, 0.1, 0.00407437, 0.00025}},
      {"llama3:4,high_freq_factor=1", {1024}, {1, 0.1, 0.01, 0.00025}},
      {"longrope:4,short_factor=1/1/1/2,long_factor=1/2/4/8", {1024, 1024}, {1, 0.1, 0.01, 0.0005}, 1.095445},
      {"longrope:4,short_factor=1/1/1/2,long_factor=1/2/4/8",
       {1024, 1025},
       {1, 0.05, 0.0025, 0.000125},
       1.095445},
      {"proportional:fraction=0.5", {}, {1, 0.1, 0, 0}},
  };
  for (const Case& each : cases) {
    const RotaryTable table = Rotary{.head_dim = 8}.table(Scaling::parse(each.flag), each.lengths);
    for (int pair = 0; pair < 4; ++pair) {
      EXPECT_NEAR(table.frequencies(0, pair), each.frequencies[pair], 2e-6 * each.frequencies[pair])
          << each.flag;
    }
    EXPECT_NEAR(table.gain, each.gain, 1e-6) << each.flag;
  }
}

TEST(Scalings, NtkRaisesTheBase) {
  EXPECT_NEAR(base_of(Rotary{}.table({.type = Scaling::kNtk, .factor = 8})), 82685, 0.5);
}

TEST(Scalings, YarnStretchesTheSlowPairsOfEveryAxis) {
  Convention convention = Convention::load("qwen2-vl");
  const RotaryTable plain = convention.table();
  convention.scaling = {.type = Scaling::kYarn, .factor = 4};
  const RotaryTable table = convention.table();
  EXPECT_EQ(table.frequencies.leftCols(24), plain.frequencies.leftCols(24));
  EXPECT_LT(table.frequencies(1, 24), plain.frequencies(1, 24));
  EXPECT_EQ(table.frequencies.rightCols(24), plain.frequencies.rightCols(24) / 4);
  EXPECT_NEAR(table.gain, 1.138629, 1e-6);
}

TEST(Scalings, YarnsRampMayEndPastTheLastPair) {
  const Rotary rotary{.head_dim = 64};
  const auto share = [&](bool truncate, int pair) {
    const Scaling yarn{.type = Scaling::kYarn, .factor = 2, .truncate = truncate};
    return 2 * (1 - rotary.table(yarn, {131072}).frequencies(0, pair) / rotary.table().frequencies(0, pair));
  };
  EXPECT_NEAR(share(true, 31), (31.0 - 22) / (35 - 22), 1e-12);
  EXPECT_NEAR(share(false, 31), (31 - 22.51) / (34.55 - 22.51), 1e-3);
  EXPECT_EQ(share(false, 22), 0);
}

TEST(Scalings, MayStretchOneAxisAlone) {
  const Rotary rotary = Convention::load("qwen3-vl").rotary;
  const Lengths lengths{.trained = 1024, .current = 5000};
  for (const char* flag : {"linear:4", "ntk:4", "dynamic:4", "tiered", "yarn:4", "llama3:4"}) {
    Scaling scaling = Scaling::parse(flag);
    const RotaryTable all = rotary.table(scaling, lengths);
    scaling.axis = "t";
    const RotaryTable one = rotary.table(scaling, lengths);
    EXPECT_NE(one.frequencies.row(0), rotary.table().frequencies.row(0)) << flag;
    EXPECT_EQ(one.frequencies.row(0), all.frequencies.row(0)) << flag;
    EXPECT_EQ(one.frequencies.bottomRows(2), rotary.table().frequencies.bottomRows(2)) << flag;
  }
}

TEST(Scalings, TreatEachAxisOwnLadderAndGivenFrequenciesAsLadders) {
  const Scaling ntk{.type = Scaling::kNtk, .factor = 8};
  const Eigen::RowVector4d stretched{1, 0.05, 0.0025, 0.000125};
  const Rotary axial{.head_dim = 16, .sections = {{"h", 4}, {"w", 4}}, .ladder = Ladder::kPerAxis};
  EXPECT_TRUE(axial.table(ntk).frequencies.row(1).tail(4).isApprox(stretched));
  const Rotary given{.head_dim = 8, .frequencies = {{-1, -0.1, -0.01, -0.001}}};
  EXPECT_TRUE(given.table(ntk).frequencies.isApprox(-stretched));
}

TEST(Tiered, IsTheDefaultOnceTheTrainedLengthIsKnown) {
  EXPECT_FALSE(Convention{}.depends_on_length());
  const Convention convention{.trained_length = 1000};
  EXPECT_TRUE(convention.depends_on_length());
  EXPECT_EQ(convention.table({.length = 1500}), Convention{}.table());
  for (const auto& [length, scale] : {std::pair(4750, 4.5), {8000, 8}, {20000, 20}}) {
    EXPECT_NEAR(base_of(convention.table({.length = length})), 1e4 * std::pow(scale, 128.0 / 126), 1e-6);
  }
  EXPECT_EQ(convention.warning_at(8000), std::nullopt);
  EXPECT_THAT(convention.warning_at(8001), ::testing::Optional(::testing::HasSubstr("fine-tuning")));
}

TEST(Tiered, NeverAppliesToACheckpointUnasked) {
  const Convention convention = Convention::load("llama");
  EXPECT_EQ(convention.table({.length = 1e6}), convention.table());
  EXPECT_EQ(convention.warning_at(1e6), std::nullopt);
}

TEST(Tiered, CapsTheBaseAndTheScaleButNeverLowersTheBase) {
  const auto base = [](const char* flag) {
    return base_of(Rotary{}.table(Scaling::parse(flag), {100, 100000}));
  };
  EXPECT_NEAR(base("tiered:max_base=500000"), 500000, 1e-6);
  EXPECT_NEAR(base("tiered:max_factor=8"), 82685, 0.5);
  EXPECT_NEAR(base("tiered:max_base=5000"), 10000, 1e-6);
}

TEST(Dynamic, FollowsEachSequencesOwnLengthAndRemembersNothing) {
  const Convention convention{
      .rotary = {.head_dim = 8}, .scaling = {.type = Scaling::kDynamicNtk, .factor = 2}, .trained_length = 8};
  Sequence longer(convention);
  Sequence shorter = longer;
  longer.add(text(15));
  const Span last = longer.add(text(1));
  EXPECT_NEAR(base_of(longer.angles(last).table()), 43267.49, 0.01);
  EXPECT_EQ(longer.angles(last).table(), convention.angles(longer.coordinates()).table());
  EXPECT_EQ(longer.angles({0, 8}).table(), convention.table());
  shorter.add(text(4));
  EXPECT_NEAR(base_of(shorter.angles().table()), 1e4, 1e-8);
}

TEST(Dynamic, CountsPositionsNotTokens) {
  Convention convention = Convention::load("qwen2-vl");
  convention.scaling = {.type = Scaling::kDynamicNtk};
  convention.trained_length = 8;
  Sequence sequence(convention);
  sequence.add(image({8, 7}));
  EXPECT_EQ(sequence.angles().table(), convention.table());
}

TEST(Scalings, ThatMakeNoSenseAreRefusedByName) {
  const std::pair<const char*, const char*> cases[] = {
      {"wobble:2", "wobble"},
      {"linear", "needs a factor"},
      {"linear:0", "scaling.factor is 0"},
      {"linear:four", "must be a number"},
      {"linear:2,3", "twice"},
      {"linear:2,speed=3", "scaling.speed"},
      {"linear:2,beta_fast=3", "not an option of the linear"},
      {"linear:2,axis=z", "\"z\""},
      {"tiered:2", "not an option of the tiered"},
      {"yarn:2,beta_slow=64", "beta_slow"},
      {"longrope:2,short_factor=1/2", "each of the 64 pairs"},
      {"linear: 2", "without spaces"},
  };
  for (const auto& each : cases) {
    EXPECT_THAT([&] { Rotary{}.table(Scaling::parse(each.first), {.trained = 100}); }, Refuses(each.second));
  }
  EXPECT_THAT([] { Rotary{}.table(Scaling::parse("yarn:2")); }, Refuses("trained_length"));
}

}  // namespace
}  // namespace polyrope::testing
