#include <cmath>
#include <numbers>

#include "polyrope/convention.h"
#include "tools/polyrope/polyrope.h"

namespace polyrope::testing {
namespace {

TEST(Describe, GivesEachPairsChannelsAxisFrequencyAndWavelength) {
  const Json table = json_from({"describe", "--model", "qwen2-vl", "--sections", "8,30,26"});
  EXPECT_EQ(table["diagram"], std::string(8, 't') + std::string(30, 'h') + std::string(26, 'w'));
  ASSERT_EQ(table["pairs"].size(), 64);
  const Json& pair = table["pairs"][32];
  EXPECT_EQ(pair["channels"], Json({32, 96}));
  EXPECT_EQ(pair["axis"], "h");
  EXPECT_NEAR(pair["frequency"], 1e-3, 1e-15);
  EXPECT_NEAR(pair["wavelength"], 2000 * std::numbers::pi, 1e-8);
}

TEST(Describe, FitsAnotherHeadWidthBeforeItReplacesTheSplit) {
  EXPECT_EQ(json_from({"describe", "--model", "qwen2-vl", "--head-dim", "32"})["diagram"],
            "tttthhhhhhwwwwww");
  EXPECT_EQ(
      json_from({"describe", "--model", "qwen2-vl", "--sections", "2,1,1", "--head-dim", "8"})["diagram"],
      "tthw");
  expect_refusal({"describe", "--model", "qwen2-vl", "--head-dim", "0"}, "head_dim");
}

TEST(Describe, WarnsOfASplitThatMropeSectionCannotExpress) {
  const Outcome outcome = run_polyrope({"describe", "--model", "qwen3-vl", "--sections", "8,28,28"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, ::testing::HasSubstr("22/21/21"));
  EXPECT_EQ(run_polyrope({"describe", "--model", "qwen2-vl", "--sections", "8,28,28"}).err, "");
}

TEST(Layers, ThatDifferAreDescribedButNotRotatedWithoutTheFlag) {
  EXPECT_THAT(run_polyrope({"describe", "--model", "gemma3"}).err, ::testing::HasSubstr("--layer 0"));
  expect_refusal({"rotate", "--model", "gemma3", "in", "out"}, "--layer N");
  expect_refusal({"attend", "--model", "llama4", "--mask", "none", "in", "out"}, "--layer N");
}

TEST(Describe, PrintsAVisionEncoderForAPerson) {
  const Outcome outcome = run_polyrope({"describe", "--model", "qwen2-vl", "--tower", "vision"});
  EXPECT_THAT(outcome.out, ::testing::HasSubstr("\n" + std::string(20, 'h') + std::string(20, 'w') + "\n"));
  EXPECT_THAT(outcome.out, ::testing::ContainsRegex("\n +20 +20, +60 +w +1 +6.28319\n"));
}

TEST(Describe, MarksThePairsThatRotateFullyWithinTheTrainedLength) {
  // 2 pi 10000^(k/64) is 4080 for pair 45 and 4712 for pair 46.
  const Json pairs = json_from({"describe", "--model", "llama"})["pairs"];
  EXPECT_EQ(pairs[45]["full_turn"], true);
  EXPECT_EQ(pairs[46]["full_turn"], false);
  EXPECT_THAT(
      run_polyrope({"describe", "--model", "llama"}).out,
      ::testing::HasSubstr("46 of 64 pairs complete a full rotation within the trained length of 4096"));
}

TEST(Describe, StretchesByLengthAndWarnsPastEightTimes) {
  const Words describe{"describe", "--model", "rope", "--trained-length", "100", "--length"};
  EXPECT_NEAR(json_from(describe + Words{"800"})["pairs"][63]["frequency"], std::pow(1e4, -63.0 / 64) / 8,
              1e-15);
  EXPECT_EQ(run_polyrope(describe + Words{"800"}).err, "");
  EXPECT_THAT(run_polyrope(describe + Words{"801"}).err, ::testing::HasSubstr("long-context fine-tuning"));
}

TEST(Describe, PicksALayerAndAppliesAScaling) {
  const ScratchFolder folder;
  const Convention convention{.rotary = {.head_dim = 4},
                              .layer_groups = {{.layers = {1}, .rotary = {.head_dim = 4, .width = 0}}}};
  const Words describe{"describe", "--model", folder.write("own.json", convention.to_json())};
  EXPECT_EQ(json_from(describe + Words{"--layer", "0"})["diagram"], "tt");
  EXPECT_EQ(json_from(describe + Words{"--layer", "1"})["pairs"], Json::array());
  EXPECT_EQ(json_from(describe + Words{"--scaling", "linear:4"})["pairs"][0]["frequency"], 0.25);
}

}  // namespace
}  // namespace polyrope::testing
