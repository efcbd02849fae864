#include "tools/plot/plot.h"

#include <cmath>
#include <numbers>

namespace polyrope::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::StartsWith;

Json series_named(const Json& chart, const std::string& name) {
  for (const Json& series : chart.at("series")) {
    if (series["name"] == name) return series;
  }
  throw std::runtime_error("no series is named " + name);
}

constexpr std::string_view kExperiment = R"({"trained_length": 64, "results": [
    {"length": 128, "scaling": "none", "perplexity": 900, "keys_found": 0, "found": [false, false]},
    {"length": 64, "scaling": "none", "perplexity": 20, "keys_found": 2, "found": [true, true]},
    {"length": 128, "scaling": "<b>&\u001b[2J\uffff 日本語", "perplexity": null, "keys_found": 1}]})";

TEST_F(PlotCommand, DrawsEachPairsWavelengthBeforeAndAfterScaling) {
  const Json charts =
      json_from(plot({"split", "--model", "qwen3-vl", "--scaling", "linear:factor=4,axis=h"}))["charts"];
  const Json before = series_named(charts[0], "before scaling"), h = series_named(charts[0], "axis h");
  ASSERT_EQ(h["x"].size(), 20);
  for (int i = 0; i < 20; ++i) {
    const int pair = 3 * i + 1;
    const double wavelength = 2 * std::numbers::pi * std::pow(5e6, pair / 64.0);
    EXPECT_EQ(h["x"][i], pair);
    EXPECT_NEAR(before["y"][pair].get<double>() / wavelength, 1, 1e-12);
    EXPECT_NEAR(h["y"][i].get<double>() / wavelength, 4, 1e-12);
  }
  EXPECT_THAT(Numbers(series_named(charts[1], "axis t")["y"]), near(Numbers(24, 1), 1e-12));
  EXPECT_THAT(texts(),
              IsSupersetOf({"pair of channels", "wavelength (positions)", "axis w", "trained length"}));
}

TEST_F(PlotCommand, DrawsTheSplitOfUnusualTables) {
  for (const auto& [words, entry] : {std::pair(Words{"hope"}, "does not rotate"),
                                     {{"mhrope", "--head", "7"}, "axis w"},
                                     {{"rope-mixed"}, "axis h+w"},
                                     {{"gemma3", "--layer", "5"}, "before scaling"}}) {
    json_from(plot(Words{"split", "--model"} + words));
    EXPECT_THAT(texts(), Contains(entry));
  }
}

TEST_F(PlotCommand, DrawsAPromptsCoordinatesSegmentBySegment) {
  const Json charts =
      json_from(plot({"coordinates", "--model", "qwen2-vl", "text:2", "image:2x3", "text:2"}))["charts"];
  ASSERT_EQ(charts.size(), 3);
  EXPECT_THAT(series_named(charts[1], "image:2x3")["y"], ElementsAre(2, 2, 2, 3, 3, 3));
  EXPECT_THAT(series_named(charts[2], "image:2x3")["y"], ElementsAre(2, 3, 4, 2, 3, 4));
  EXPECT_THAT(series_named(charts[0], "text")["x"], ElementsAre(0, 1, 8, 9));
  EXPECT_THAT(series_named(charts[0], "text")["y"], ElementsAre(0, 1, 5, 6));
}

TEST_F(PlotCommand, KeepsTheFigureOfALongPromptSmall) {
  ASSERT_EQ(run_polyrope(plot({"coordinates", "--model", "rope", "text:100000"})).status, 0);
  EXPECT_LT(std::filesystem::file_size(folder / "figure.svg"), 200'000);
}

TEST_F(PlotCommand, DrawsTheMeanCosineAlongEachAxis) {
  const Json h = series_named(
      json_from(plot({"decay", "--model", "qwen2-vl", "--distance", "500"}))["charts"][0], "along h");
  EXPECT_EQ(h["x"].back(), 500);
  Numbers expected;
  for (const double distance : h["x"]) {
    double sum = 40;
    for (int pair = 16; pair < 40; ++pair) sum += std::cos(distance * std::pow(1e6, -pair / 64.0));
    expected.push_back(sum / 64);
  }
  EXPECT_THAT(Numbers(h["y"]), near(expected, 1e-5));
}

TEST_F(PlotCommand, DrawsTheLengthExperimentAndKeepsItsNamesText) {
  const Json charts = json_from(plot({"lengths", folder.write("results.json", kExperiment)}))["charts"];
  EXPECT_THAT(series_named(charts[0], "none")["x"], ElementsAre(64, 128));
  EXPECT_THAT(series_named(charts[0], "none")["y"], ElementsAre(20, 900));
  EXPECT_THAT(series_named(charts[1], "none")["y"], ElementsAre(2, 0));
  EXPECT_THAT(texts(), IsSupersetOf({"keys found, of 2", "<b>&\\x1b[2J\uFFFD 日本語"}));
}

TEST_F(PlotCommand, RotatesAQueryAndAKeyWithoutChangingTheirProduct) {
  const Json numbers = json_from(plot({"turning"}));
  ASSERT_EQ(numbers["planes"].size(), 3);
  for (const Json& plane : numbers["planes"]) {
    const double angle = std::atan2(0.8, 0.6) + plane["m"].get<double>() * std::numbers::pi / 9;
    EXPECT_THAT(Numbers(plane["q"]), near({std::cos(angle), std::sin(angle)}, 1e-6));
    EXPECT_NEAR(plane["product"], numbers["planes"][0]["product"], 1e-6);
  }
  const Json& series = numbers["charts"][0]["series"];
  EXPECT_THAT(Numbers(series[2]["y"]), near(series[0]["y"], 1e-6));
}

TEST_F(PlotCommand, ShowsThatOnlyTheAbsoluteEncodingKnowsMoreThanTheDifference) {
  const Json scores = json_from(plot({"encodings"}))["scores"];
  for (const std::string name : {"Absolute", "Relative", "Rotary", "ALiBi"}) {
    const std::vector<Numbers> map = scores.at(name);
    double along = 0, across = 0;
    for (int i = 1; i < 16; ++i) {
      for (int j = 1; j < 16; ++j) {
        along = std::max(along, std::abs(map[i][j] - map[i - 1][j - 1]));
        across = std::max(across, std::abs(map[i][j] - map[i][j - 1]));
      }
    }
    EXPECT_EQ(along < 1e-4, name != "Absolute") << name;
    EXPECT_GT(across, 0.1) << name;
  }
  EXPECT_NEAR(scores["ALiBi"][9][9].get<double>() - scores["ALiBi"][9][1].get<double>(), 8 * 0.25, 1e-4);
}

TEST_F(PlotCommand, WritesTheFormatAndTheSizeThatAreAskedFor) {
  json_from(plot({"turning", "--width", "4", "--dpi", "50"}, "figure.PNG"));
  const std::string png = contents_of(folder / "figure.PNG");
  ASSERT_THAT(png, StartsWith("\x89PNG"));
  EXPECT_EQ(png.substr(16, 4), std::string("\0\0\0\xC8", 4));  // the width: 200
  json_from(plot({"turning"}, "figure.pdf"));
  EXPECT_THAT(contents_of(folder / "figure.pdf"), StartsWith("%PDF"));
  json_from(plot({"turning", "--no-heading"}));
  EXPECT_THAT(texts(), ::testing::Not(Contains(HasSubstr("Only the difference"))));
}

TEST_F(PlotCommand, RefusesWhatItCannotDraw) {
  expect_refusal({"plot"}, "A figure's name is required");
  expect_refusal(plot({"turning"}, "figure.gif"), "must end in .svg, .pdf or .png");
  expect_refusal(plot({"turning"}, "missing/figure.svg"), "no such folder");
  expect_no_figure({"turning", "--width", "nan"}, "--width");
  expect_no_figure({"split", "--model", "llama4", "--layer", "3"}, "rotates nothing");
  expect_no_figure({"split", "--model", "mhrope", "--head", "8"}, "--head is 8");
  expect_no_figure({"coordinates", "--model", "rope", "text:2000000"}, "limit");
  expect_no_figure({"lengths", folder.write("other.json", "[]")}, "other.json: there are no \"results\"");
}

TEST_F(PlotCommand, ListsItsFiguresInItsOwnHelp) {
  EXPECT_THAT(run_polyrope({"plot", "--help"}).out, HasSubstr("encodings"));
}

}  // namespace
}  // namespace polyrope::testing
