#include <cmath>
#include <numbers>

#include "tools/plot/plot.h"

namespace polyrope::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

/// h rotates at 1 and 0.1 radians a position, and w at 0.01. The last pair stands still.
constexpr std::string_view kSmallDesign = R"({"polyrope_convention": 1, "rotary": {"head_dim": 8, "base": 1e4,
    "sections": [{"axis": "h", "pairs": 2}, {"axis": "w", "pairs": 1}, {"axis": "none", "pairs": 1}]}})";

class PlotDesigns : public PlotCommand {
 protected:
  /// The mean cosine over `pairs` pairs on one ladder, where `offset_of` gives each pair's distance.
  static double mean_cosine(int pairs, double base, const auto& offset_of) {
    double sum = 0;
    for (int pair = 0; pair < pairs; ++pair)
      sum += std::cos(offset_of(pair) * std::pow(base, -1.0 * pair / pairs));
    return sum / pairs;
  }

  static Words labels_of(const Json& charts) {
    Words labels;
    for (const Json& chart : charts) labels.push_back(chart["y"]);
    return labels;
  }

  std::string small = folder.write("small.json", kSmallDesign);
};

TEST_F(PlotDesigns, MapsTheScoreAtEachRowAndColumnOffset) {
  const Json panels = json_from(
      plot({"map", "--model", small, "--model", "qwen3-vl", "--model", "rope", "--grid", "4x7"}))["panels"];
  ASSERT_EQ(panels.size(), 3);
  EXPECT_EQ(panels[0]["name"], small);
  ASSERT_EQ(panels[0]["scores"].size(), 4);
  for (int row = 0; row < 4; ++row) {
    Numbers expected[3];
    for (int column = 0; column < 7; ++column) {
      const int down = row - 2, across = column - 3;
      expected[0].push_back((std::cos(down) + std::cos(0.1 * down) + std::cos(0.01 * across) + 1) / 4);
      expected[1].push_back(mean_cosine(64, 5e6, [&](int pair) {
        return pair >= 60 || pair % 3 == 0 ? 0 : pair % 3 == 1 ? down : across;
      }));
      expected[2].push_back(mean_cosine(64, 1e4, [&](int) { return 7 * down + across; }));
    }
    for (const int panel : {0, 1, 2})
      EXPECT_THAT(Numbers(panels[panel]["scores"][row]), near(expected[panel], 1e-5));
  }
  EXPECT_THAT(texts(), IsSupersetOf({"row offset", "column offset", "qwen3-vl", "rope"}));
}

TEST_F(PlotDesigns, MapsAVisionEncoderPatchByPatch) {
  const Json scores = json_from(
      plot({"map", "--model", "qwen2-vl", "--tower", "vision", "--grid", "3x5"}))["panels"][0]["scores"];
  const auto along = [](int offset) { return mean_cosine(20, 1e4, [&](int) { return offset; }); };
  EXPECT_NEAR(scores[0][4], (along(1) + along(2)) / 2, 1e-5);
  EXPECT_NEAR(scores[1][1], (along(0) + along(1)) / 2, 1e-5);
}

TEST_F(PlotDesigns, OverlaysTheDecayAlongEachAxis) {
  const Json charts =
      json_from(plot({"decay", "--model", "rope", "--model", small, "--distance", "3"}))["charts"];
  EXPECT_THAT(labels_of(charts), ElementsAre("along t", "along h", "along w", "along all axes"));
  const Json& both = charts[3]["series"];
  EXPECT_EQ(both[0]["name"], "rope");
  EXPECT_NEAR(both[0]["y"][2], mean_cosine(64, 1e4, [](int) { return 3; }), 1e-5);
  EXPECT_NEAR(both[1]["y"][2], (std::cos(3) + std::cos(0.3) + std::cos(0.03) + 1) / 4, 1e-5);
  EXPECT_NEAR(charts[2]["series"][0]["y"][2], (std::cos(0.03) + 3) / 4, 1e-5);
}

TEST_F(PlotDesigns, OverlaysTheWavelengthsOfEachSplit) {
  const Json charts =
      json_from(plot({"split", "--model", small, "--sections", "own", "--sections", "1,3,0"}))["charts"];
  EXPECT_THAT(labels_of(charts), ElementsAre("axis h", "axis w"));
  const Json& w = charts[1]["series"];
  EXPECT_THAT(w[0]["x"], ElementsAre(2));
  EXPECT_EQ(w[1]["name"], small + " (split changed to 1,3,0)");
  constexpr double kPi = std::numbers::pi;
  EXPECT_THAT(Numbers(w[1]["y"]), near({20 * kPi, 200 * kPi, 2000 * kPi}, 1e-6));
}

TEST_F(PlotDesigns, OverlaysThePlacesOfAPrompt) {
  const Json charts = json_from(plot(
      {"coordinates", "--model", "qwen2-vl", "--model", "rope", "text:1", "image:2x2", "text:1"}))["charts"];
  EXPECT_THAT(labels_of(charts), ElementsAre("position t", "position h", "position w"));
  EXPECT_THAT(charts[0]["series"][0]["y"], ElementsAre(0, 1, 1, 1, 1, 3));
  EXPECT_THAT(charts[0]["series"][1]["y"], ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST_F(PlotDesigns, KeepsTheUsersLabelsText) {
  const std::string label = "<b>α & 日本</b>", title = "]]><script>é&amp;";
  for (const char* figure : {"decay", "map"}) {
    json_from(plot({figure, "--model", "rope", "--label", label, "--model", small, "--label", "[a,b]",
                    "--title", title}));
    EXPECT_THAT(texts(), IsSupersetOf(Words{label, "[a,b]", title}));
    EXPECT_EQ(this->title(), title);
  }
}

TEST_F(PlotDesigns, SaysInTheTitleThatTheSplitWasChanged) {
  const std::string image = POLYROPE_TEST_DATA "/vlm/wide.png";
  for (const Words& figure : {Words{"decay"}, Words{"attention", "--grid", "2x2", "--image", image}}) {
    json_from(plot(figure + Words{"--model", "qwen2-vl", "--sections", "8,28,28"}));
    EXPECT_THAT(title(), HasSubstr("(split changed to 8,28,28)")) << figure[0];
  }
  json_from(plot({"split", "--model", "qwen2-vl", "--sections", "16,24,24"}));
  EXPECT_EQ(title(), "The axis split of qwen2-vl");
  json_from(
      plot({"split", "--model", "qwen2-vl", "--sections", "8,28,28", "--title", "Mine", "--label", "ours"}));
  EXPECT_THAT(texts(), IsSupersetOf({"Mine", "The axis split of ours (split changed to 8,28,28)"}));
}

TEST_F(PlotDesigns, DoesNotPassAFileOffAsAPreset) {
  const std::string copy = folder.write("copy.json", R"({"polyrope_convention": 1, "name": "qwen3-vl"})");
  json_from(plot({"split", "--model", copy}));
  EXPECT_EQ(title(), "The axis split of " + copy);
}

TEST_F(PlotDesigns, DrawsALengthExperimentForEachDesign) {
  const std::string results = folder.write("results.json", R"({"trained_length": 64, "results": [
      {"length": 64, "design": "own", "scaling": "none", "perplexity": 20, "keys_found": 0},
      {"length": 64, "design": "a.json", "scaling": "none", "perplexity": 30, "keys_found": 0}]})");
  json_from(plot({"lengths", results}));
  EXPECT_THAT(texts(), Contains("a.json: none"));
  const Json second =
      json_from(plot({"lengths", "--label", "A", "--label", "B", results}))["charts"][0]["series"][1];
  EXPECT_EQ(second["name"], "B");
  EXPECT_THAT(second["y"], ElementsAre(30));
}

TEST_F(PlotDesigns, RefusesDesignsThatCannotBeToldApartOrMade) {
  expect_no_figure({"map", "--model", "rope", "--model", "hope", "--label", "a"},
                   "a --label for each of these 2");
  expect_no_figure({"decay", "--model", "rope", "--model", "rope"}, "'rope' twice");
  expect_no_figure({"map", "--model", "qwen2-vl", "--model", "rope", "--sections", "8,28,28"},
                   "rope: 3 sections");
  expect_no_figure({"map", "--model", "hope", "--sections", "8,28,"}, "--sections is '8,28,'");
  expect_no_figure({"map", "--model", "gemma3"}, "--layer N");
}

}  // namespace
}  // namespace polyrope::testing
