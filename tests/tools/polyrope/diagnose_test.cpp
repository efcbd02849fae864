// The engines here are written from the formulas, and share no code with the command's own hypotheses.

#include <cmath>
#include <functional>
#include <numbers>

#include "polyrope/convention.h"
#include "polyrope/safetensors.h"
#include "support/tensor.h"
#include "tools/polyrope/polyrope.h"

namespace polyrope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;

double exactly(double x) { return x; }
double in_f32(double x) { return static_cast<float>(x); }
double in_bf16(double x) { return static_cast<float>(Bf16(static_cast<float>(x))); }
double in_f16(double x) { return static_cast<float>(F16(static_cast<float>(x))); }

int blocked_axis(int pair, int t, int h) { return pair < t ? 0 : pair < t + h ? 1 : 2; }
int qwen2_axis(int pair) { return blocked_axis(pair, 16, 24); }
int qwen3_axis(int pair) { return pair < 60 ? pair % 3 : 0; }

/// Someone else's rotation. The defaults are right for Qwen2-VL.
struct OtherEngine {
  double base = 1e6;
  int pairs = 64;
  bool adjacent = false;
  double gain = 1;
  std::function<int(int pair)> axis = qwen2_axis;
  std::function<double(int pair)> slowdown = [](int) { return 1; };
  std::function<double(double given, Index token)> position = [](double given, Index) { return given; };
  double (*frequency_type)(double) = exactly;
  double (*angle_type)(double) = exactly;
  double (*table_type)(double) = exactly;
  double (*arithmetic)(double) = exactly;

  reference::Matrix rotate(reference::Matrix x, Index heads, const Coordinates& positions) const {
    for (Index token = 0; token < x.rows(); ++token) {
      for (int pair = 0; pair < pairs; ++pair) {
        const double frequency = frequency_type(std::pow(base, -1.0 * pair / pairs) / slowdown(pair));
        const double angle =
            angle_type(angle_type(position(positions(token, axis(pair)), token)) * frequency);
        const double cos = table_type(gain * std::cos(angle)), sin = table_type(gain * std::sin(angle));
        for (Index first = 0; first < x.cols(); first += x.cols() / heads) {
          double& a = x(token, first + (adjacent ? 2 * pair : pair));
          double& b = x(token, first + (adjacent ? 2 * pair + 1 : pair + pairs));
          const double new_a = arithmetic(a * cos) - arithmetic(b * sin);
          b = arithmetic(b * cos) + arithmetic(a * sin);
          a = new_a;
        }
      }
    }
    return x;
  }
};

/// YaRN by 4 from a length of 32768, at a base of 1e6: the ramp runs from pair 23 to pair 40.
double yarn_slowdown(int pair) { return 1 / (1 - 0.75 * std::clamp((pair - 23) / 17.0, 0.0, 1.0)); }
constexpr double kYarnGain = 1 + 0.2 * std::numbers::ln2;

/// Text, a video of 2 x 3 x 5 tokens whose steps are 7 apart, and text.
Coordinates video_prompt(double start) {
  Coordinates positions(34, 3);
  for (int token = 0; token < 2; ++token) {
    positions.row(token).setConstant(token);
    positions.row(32 + token).setConstant(10 + token);
  }
  for (int step = 0, token = 2; step < 2; ++step) {
    for (int row = 0; row < 3; ++row) {
      for (int column = 0; column < 5; ++column) positions.row(token++) << 2 + 7 * step, 2 + row, 2 + column;
    }
  }
  return positions.array() + start;
}

Words names_in(const Json& mistakes) {
  Words names;
  for (const Json& mistake : mistakes) names.push_back(mistake["name"]);
  return names;
}

class DiagnoseCommand : public ::testing::Test {
 protected:
  static constexpr Index kHeads = 2;

  Tensor queries(Index channels = 128, Index heads = kHeads) {
    return Tensor::random(random, {positions.rows(), heads, channels}, type);
  }

  Words command(const Tensor& before, const Tensor& after) const {
    const StoredTensor places{"F64",
                              {positions.rows(), positions.cols()},
                              std::as_bytes(std::span(positions.data(), positions.size()))};
    write_safetensors(folder / "in",
                      {{"q", stored(before)}, {"q_rotated", stored(after)}, {"positions", places}});
    return Words{"diagnose", folder / "in", "--model"} + model;
  }

  Words command(const OtherEngine& engine, Index channels = 128) {
    const Tensor before = queries(channels);
    return command(before, Tensor(engine.rotate(before.values(), kHeads, positions), kHeads, type));
  }

  /// The names of the mistakes in the one explanation.
  Words mistakes_of(const OtherEngine& engine, Index channels = 128) {
    const Json result = json_from(command(engine, channels));
    if (result["verdict"] != "mistake") return {result["verdict"].get<std::string>(), result.dump()};
    return names_in(result["explanations"][0]);
  }

  ScratchFolder folder;
  std::mt19937 random{7};
  Words model{"qwen2-vl"};
  Coordinates positions = video_prompt(0);
  Type type = Type::kF32;
};

TEST_F(DiagnoseCommand, AcceptsARightEngineThatRoundsEveryStepInTheTensorsType) {
  positions = video_prompt(3000);
  for (const auto& [each, round] :
       {std::pair(Type::kF32, &in_f32), std::pair(Type::kBf16, &in_bf16), std::pair(Type::kF16, &in_f16)}) {
    type = each;
    const Json result = json_from(
        command({.frequency_type = in_f32, .angle_type = in_f32, .table_type = round, .arithmetic = round}));
    EXPECT_EQ(result["verdict"], "match") << result;
    EXPECT_EQ(result["precision"], name_of(type));
    EXPECT_THAT(result["not_ruled_out"], IsEmpty()) << result;
  }
}

TEST_F(DiagnoseCommand, AllowsForBf16ValuesThatWereSavedAsF32) {
  const Tensor before = queries();
  const Tensor after(OtherEngine().rotate(before.values(), kHeads, positions), kHeads, Type::kBf16);
  const Json result = json_from(command(before, Tensor(after.values(), kHeads)));
  EXPECT_EQ(result["verdict"], "match");
  EXPECT_EQ(result["precision"], "bf16");
}

TEST_F(DiagnoseCommand, NamesEachMistakeInTheLayoutOrThePositions) {
  const std::vector<std::pair<std::string, OtherEngine>> engines{
      {"wrong_pairing", {.adjacent = true}},
      {"interleaved_for_blocked", {.axis = [](int pair) { return pair % 3; }}},
      {"swapped_axes", {.axis = [](int pair) { return (3 - qwen2_axis(pair)) % 3; }}},
      {"one_dimensional", {.position = [](double, Index token) { return 1.0 * token; }}},
      {"wrong_base", {.base = 1e4}},
      {"wrong_gain", {.gain = 1.3}},
      {"shifted_positions", {.position = [](double given, Index) { return given + 1; }}},
      {"reversed", {.position = [](double given, Index) { return -given; }}},
      {"not_rotated", {.pairs = 0}}};
  for (const auto& [name, engine] : engines) EXPECT_THAT(mistakes_of(engine), ElementsAre(name));
}

TEST_F(DiagnoseCommand, NamesMistakesThroughTheRoundingOf16BitTensors) {
  model = {"qwen3-vl"};
  for (const Type each : {Type::kBf16, Type::kF16}) {
    type = each;
    EXPECT_THAT(mistakes_of({.base = 5e6, .axis = [](int pair) { return blocked_axis(pair, 24, 20); }}),
                ElementsAre("blocked_for_interleaved"));
    EXPECT_THAT(mistakes_of({.base = 5e6, .axis = [](int) { return 0; }}), ElementsAre("one_dimensional"));
  }
}

TEST_F(DiagnoseCommand, TellsAMissingScalingFromAMissingGain) {
  model = {"qwen2-vl", "--scaling", "yarn:4", "--trained-length", "32768"};
  EXPECT_EQ(json_from(command({.gain = kYarnGain, .slowdown = yarn_slowdown}))["verdict"], "match");
  EXPECT_THAT(mistakes_of({}), ElementsAre("missing_scaling"));
  EXPECT_THAT(mistakes_of({.slowdown = yarn_slowdown}), ElementsAre("missing_gain"));
  EXPECT_THAT(mistakes_of({.slowdown = [](int) { return 4; }}), ElementsAre("wrong_scaling"));
}

TEST_F(DiagnoseCommand, NamesLowPrecisionAngles) {
  positions = video_prompt(4000);
  EXPECT_THAT(mistakes_of({.frequency_type = in_bf16, .angle_type = in_f32}), ElementsAre("bf16_angles"));
  EXPECT_THAT(mistakes_of({.frequency_type = in_f16, .angle_type = in_f16}), ElementsAre("f16_angles"));
  EXPECT_THAT(mistakes_of({.table_type = in_bf16}), ElementsAre("bf16_cos_sin"));
  type = Type::kBf16;
  EXPECT_THAT(mistakes_of({.frequency_type = in_bf16, .angle_type = in_bf16, .table_type = in_bf16}),
              ElementsAre("bf16_angles"));

  type = Type::kF32;
  model = {"qwen2-vl", "--scaling", "none"};
  positions = video_prompt(1e6);
  EXPECT_THAT(mistakes_of({.frequency_type = in_f32, .angle_type = in_f32}), ElementsAre("f32_angles"));
}

TEST_F(DiagnoseCommand, NamesTwoMistakesAtOnce) {
  model = {"qwen3-vl"};
  const auto swapped = [](int pair) { return (3 - qwen3_axis(pair)) % 3; };
  EXPECT_THAT(mistakes_of({.base = 5e6, .adjacent = true, .axis = swapped}),
              ElementsAre("wrong_pairing", "swapped_axes"));
  EXPECT_THAT(mistakes_of({.base = 1e4, .axis = qwen3_axis, .frequency_type = in_bf16}),
              ElementsAre("wrong_base", "bf16_angles"));
}

TEST_F(DiagnoseCommand, ReadsAnUnknownSplitOffTheData) {
  const Json result = json_from(command({.axis = [](int pair) { return blocked_axis(pair, 2, 3); }}));
  EXPECT_THAT(names_in(result["explanations"][0]), ElementsAre("wrong_split"));
  EXPECT_THAT(result["explanations"][0][0]["description"], HasSubstr(": t t h h h w w w"));
}

TEST_F(DiagnoseCommand, KnowsLayersAndPartlyRotatedHeads) {
  positions = video_prompt(0).col(0).eval();
  const auto first = [](int) { return 0; };
  model = {"gpt-j"};
  EXPECT_THAT(mistakes_of({.base = 1e4, .pairs = 128, .adjacent = true, .axis = first}, 256),
              ElementsAre("full_width"));

  const OtherEngine local{.base = 1e4, .pairs = 128, .axis = first};
  model = {"gemma3", "--layer", "0"};
  EXPECT_EQ(json_from(command(local, 256))["verdict"], "match");
  model = {"gemma3", "--layer", "5"};
  EXPECT_THAT(mistakes_of(local, 256), ElementsAre("other_layer"));
}

TEST_F(DiagnoseCommand, AcceptsTheOracleForPresetsOfEveryKindAndRefusesItsInverse) {
  for (const auto& [preset, part] : {std::pair("qwen2.5-vl", "vision"),
                                     {"deepseek-v3", "language"},
                                     {"mhrope", "language"},
                                     {"rope-mixed", "language"},
                                     {"hope", "language"},
                                     {"layout", "language"}}) {
    model = {preset, "--tower", part};
    const RotaryTable table =
        Convention::load(preset, {.tower = model[2] == "vision" ? Tower::kVision : Tower::kLanguage}).table();
    positions = Coordinates::NullaryExpr(12, table.axes(), [&] { return 1.0 * (random() % 50); });
    const Tensor before = queries(table.head_dim, table.heads());
    const auto verdict_on = [&](double sign) {
      const Tensor after(reference::rotated(before.values(), table, sign * positions), table.heads());
      return json_from(command(before, after));
    };
    EXPECT_EQ(verdict_on(1)["verdict"], "match") << preset;
    EXPECT_THAT(names_in(verdict_on(-1)["explanations"][0]), ElementsAre("reversed")) << preset;
  }
}

TEST_F(DiagnoseCommand, SaysWhatTextAloneCannotShow) {
  positions = Eigen::VectorXd::LinSpaced(20, 0, 19).replicate(1, 3);
  const Words words = command({.axis = qwen3_axis});
  const Json result = json_from(words);
  EXPECT_EQ(result["verdict"], "match");
  EXPECT_THAT(names_in(result["not_ruled_out"]),
              IsSupersetOf({"interleaved_for_blocked", "swapped_axes", "one_dimensional"}));
  EXPECT_THAT(run_polyrope(words).out, HasSubstr("Use a prompt with an image"));
}

TEST_F(DiagnoseCommand, ConcludesNothingFromPositionZero) {
  positions.setZero();
  const Json result = json_from(command({.adjacent = true}));
  EXPECT_EQ(result["verdict"], "inconclusive");
  EXPECT_THAT(result["advice"], HasSubstr("Every position is 0"));
}

TEST_F(DiagnoseCommand, ListsEveryExplanationThatTheInputCannotTellApart) {
  positions.col(2) = positions.col(1);
  const Json result = json_from(command({.axis = [](int) { return 1; }}));
  EXPECT_EQ(result["verdict"], "ambiguous");
  EXPECT_THAT(result["explanations"].dump(), HasSubstr("every axis reads h"));
  EXPECT_THAT(result["explanations"].dump(), HasSubstr("every axis reads w"));
}

TEST_F(DiagnoseCommand, PointsToOneWrongValueThatNothingExplains) {
  const Tensor before = queries();
  reference::Matrix after = OtherEngine().rotate(before.values(), kHeads, positions);
  after(9, 128 + 64 + 5) += 0.01;
  const Words words = command(before, Tensor(after, kHeads));
  const Json result = json_from(words);
  EXPECT_EQ(result["verdict"], "unexplained");
  EXPECT_EQ(result["wrong"], Json::parse(R"({"tokens":[9],"heads":[1],"pairs":[5],"other_channels":false})"));
  EXPECT_THAT(run_polyrope(words).out, HasSubstr("no known mistake"));
}

TEST_F(DiagnoseCommand, ReadsTheTwoFilesOfRotate) {
  const Words words = command({.adjacent = true});
  ASSERT_EQ(run_polyrope({"rotate", "--model", "qwen2-vl", folder / "in", folder / "out"}).status, 0);
  EXPECT_EQ(json_from(words + Words{folder / "out"})["verdict"], "match");
}

TEST_F(DiagnoseCommand, RefusesTensorsThatDoNotGoTogether) {
  expect_refusal(command(queries(), queries(64)), "'q_rotated' has the shape [34, 2, 64]");
  expect_refusal(command(queries(64), queries(64)), "the model's heads have 128");
  expect_refusal(command(queries(), Tensor({34, kHeads, 128})), "'q_rotated' must be finite");
  expect_refusal(command({}) + Words{"--before", "k"}, "no tensor 'k_rotated'");
  model = {"mhrope"};
  expect_refusal(command({}), "a multiple of the model's 8");
}

}  // namespace
}  // namespace polyrope::testing
