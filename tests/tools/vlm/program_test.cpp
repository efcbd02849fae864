#include <cmath>
#include <numeric>

#include "support/program.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

Outcome run_on(const char* program, const std::string& family, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(),
                   {program, "--model", vlm_data(family), "--precision", "f32", "--quiet"});
  return run_program(arguments);
}

Json ask_json(const std::string& family, std::vector<std::string> arguments) {
  arguments.insert(arguments.end(), {"--prompt", "What?", "--max-tokens", "8", "--json"});
  const Outcome outcome = run_on(POLYROPE_VLM, family, arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return Json::parse(outcome.out);
}

TEST(VlmProgram, PutsMediaBeforeTheTextInTheOrderGiven) {
  const ScratchFolder folder;
  const Json result =
      ask_json("qwen2_5_vl", {"--image", vlm_data("wide.png"), "--video", vlm_data("frames"), "--image",
                              vlm_data("tall.png"), "--draw", folder / "marked.png"});
  const vlm::Answer expected =
      tiny_model("qwen2_5_vl")
          .generate({wide_image(), vlm::Video{vlm_data("frames")}, tall_image(), "What?"}, {.max_tokens = 8});
  EXPECT_EQ(result["prompt_ids"].get<Ids>(), expected.prompt_ids);
  EXPECT_EQ(result["logprobs"].get<std::vector<double>>(), expected.logprobs);
  EXPECT_EQ(result["text"], expected.text);
  EXPECT_EQ(read_image(folder / "marked.png").size(), tall_image().size());
}

TEST(VlmProgram, GivesTheModelEveryPageOfAnImageFile) {
  const std::string folder = POLYROPE_TEST_DATA "/image/formats/";
  EXPECT_EQ(
      ask_json("qwen3_vl", {"--image", folder + "pages.tif"})["logprobs"],
      ask_json("qwen3_vl", {"--image", folder + "scene.png", "--image", folder + "grey.png"})["logprobs"]);
}

TEST(VlmProgram, TakesMessagesATemplateAndItsVariables) {
  const ScratchFolder folder;
  const std::vector<std::string> flags{
      "--chat-template",
      folder.write("t.jinja", "{{ messages | join('|', 'content') }}{{ [think, effort, n] }}"),
      "--messages",
      folder.write("m.json", R"([{"role": "user", "content": "Hi"}])"),
      "--template-var",
      "think=False",
      "--template-var",
      "effort=low",
      "--template-var",
      "n=[1, 2]"};
  const auto prompt_of = [](const Json& result) {
    return tiny_model("qwen3").tokenizer().decode(result["prompt_ids"].get<Ids>());
  };
  EXPECT_EQ(prompt_of(ask_json("qwen3", flags)), "Hi|What?[False, 'low', [1, 2]]");
  std::vector<std::string> alone = flags;
  alone.insert(alone.end(), {"--max-tokens", "1", "--json"});
  EXPECT_EQ(prompt_of(Json::parse(run_on(POLYROPE_VLM, "qwen3", alone).out)), "Hi[False, 'low', [1, 2]]");
}

TEST(VlmProgram, FlagsChangeThePositionsAndTheChoice) {
  const auto logprobs = [](std::vector<std::string> flags) {
    flags.insert(flags.end(), {"--image", vlm_data("wide.png")});
    return ask_json("qwen2_vl", flags)["logprobs"];
  };
  const Json stock = logprobs({});
  EXPECT_NE(logprobs({"--sections", "2,3,3"}), stock);
  EXPECT_NE(logprobs({"--scaling", "linear:4"}), stock);
  EXPECT_NE(logprobs({"--seed", "1"}), stock);
}

TEST(VlmProgram, PassesPenaltiesAndMinPToTheSampler) {
  const Json result =
      ask_json("qwen2", {"--min-p", "0.3", "--presence-penalty", "-2", "--frequency-penalty", "-0.5"});
  const vlm::Sampling sampling{
      .temperature = 1, .presence_penalty = -2, .frequency_penalty = -0.5, .min_p = 0.3};
  EXPECT_EQ(result["logprobs"].get<std::vector<double>>(),
            tiny_model("qwen2").generate({"What?"}, {.max_tokens = 8, .sampling = sampling}).logprobs);
}

TEST(VlmProgram, HoldsAConversationOnItsInput) {
  const ScratchFolder folder;
  const auto lines = folder.write("lines", "/image " + vlm_data("wide.png") + "\r\nOne?\r\n\r\nTwo?\r\n");
  const Outcome outcome = run_program(
      {POLYROPE_VLM, "--model", vlm_data("qwen3_vl"), "--chat", "--json", "--max-tokens", "2"}, lines);
  std::istringstream answers(outcome.out);
  Json first, second;
  answers >> first >> second;
  EXPECT_EQ(first["encoded_pictures"], 1);
  EXPECT_EQ(second["encoded_pictures"], 0);
  EXPECT_EQ(second["reused_tokens"], first["prompt_ids"].size() + 1);
}

TEST(VlmProgram, RefusesBadInputInOneLine) {
  const Outcome outcome =
      run_on(POLYROPE_VLM, "qwen2_vl", {"--prompt", "?", "--image", vlm_data("expected.json")});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, ::testing::MatchesRegex("[^\n]*expected.json[^\n]*\n"));
}

TEST(VlmProgram, AndTheMeasuringOneShowNamesAsText) {
  const ScratchFolder folder;
  const std::string file = folder.write(kTerminalCodes, "no image");
  expect_spelled_out(run_on(POLYROPE_VLM, "qwen2_vl", {"--prompt", "?", "--image", file}));
  expect_spelled_out(run_program({POLYROPE_VLM, "--model", vlm_data("qwen2_vl"), "--chat"},
                                 folder.write("chat", "/image " + file + "\n")));
  expect_spelled_out(run_on(POLYROPE_MEASURE, "llama", {"--text", file + "-absent"}));
}

std::string numbers_text() {
  std::string text;
  for (int number = 0; number < 300; ++number) text += std::to_string(number * number) + " the cat\n";
  return text;
}

TEST(MeasureProgram, ScoresTheSameTokensAfterEachLengthOfContext) {
  const ScratchFolder folder;
  const Outcome outcome =
      run_on(POLYROPE_MEASURE, "llama",
             {"--text", folder.write("text", numbers_text()), "--lengths", "128,512", "--scaling", "none",
              "--scaling", "linear:fit", "--keys", "0", "--scored", "20", "--json"});
  const Json rows = Json::parse(outcome.out)["results"];
  ASSERT_EQ(rows.size(), 4);

  const vlm::Model stock = tiny_model("llama");
  const Ids text = stock.tokenizer().encode(numbers_text());
  const auto perplexity = [&](Index length, double factor) {
    Convention convention = stock.convention();
    convention.scaling = {.type = Scaling::kLinear, .factor = factor};
    vlm::Prompt prompt(convention);
    prompt.add_tokens(std::span(text).first(512).last(length));
    double total = 0;
    for (const auto& score :
         vlm::Session(stock.with_convention(convention)).read(prompt, {.scored = 20}).scores) {
      total += score.log_probability;
    }
    return std::exp(-total / 20);
  };
  const double expected[] = {perplexity(128, 1), perplexity(128, 1), perplexity(512, 1), perplexity(512, 2)};
  for (int row = 0; row < 4; ++row) EXPECT_NEAR(rows[row]["perplexity"], expected[row], 1e-3) << row;
}

TEST(MeasureProgram, ComparesGreedyTokensWithThoseInF32) {
  const ScratchFolder folder;
  const Outcome outcome = run_program({POLYROPE_MEASURE,
                                       "--model",
                                       vlm_data("llama"),
                                       "--text",
                                       folder.write("text", numbers_text()),
                                       "--lengths",
                                       "256",
                                       "--scaling",
                                       "none",
                                       "--keys",
                                       "0",
                                       "--scored",
                                       "250",
                                       "--json",
                                       "--precision",
                                       "int8",
                                       "--attention",
                                       "f32",
                                       "--cache",
                                       "int8",
                                       "--against-f32"});
  const Json row = Json::parse(outcome.out)["results"][0];

  const vlm::Model exact = tiny_model("llama");
  vlm::Prompt prompt(exact.convention());
  const Ids text = exact.tokenizer().encode(numbers_text());
  prompt.add_tokens(std::span(text).first(256));
  std::vector<double> log_probabilities;
  const auto note = [&](Index /*slot*/, std::span<const float> logits) {
    double sum = 0;
    for (const double logit : logits) sum += std::exp(logit);
    for (const double logit : logits) log_probabilities.push_back(logit - std::log(sum));
  };
  const auto in_f32 = vlm::Session(exact).read(prompt, {.scored = 250, .observe_logits = note}).scores;
  const auto in_int8 = vlm::Session(tiny_model("llama", Type::kInt8),
                                    {.attention_type = Type::kF32, .cache_type = Type::kInt8})
                           .read(prompt, {.scored = 250, .observe_logits = note})
                           .scores;
  double alike = 0, total = 0;
  for (int token = 0; token < 250; ++token) {
    alike += in_f32[token].greedy == in_int8[token].greedy ? 1 : 0;
    total += in_f32[token].log_probability;
  }
  EXPECT_LT(alike, 250);
  EXPECT_DOUBLE_EQ(row["greedy_agreement"], alike / 250);
  EXPECT_NEAR(row["f32_perplexity"], std::exp(-total / 250), 1e-3);
  double divergence = 0;
  for (std::size_t i = 0, half = log_probabilities.size() / 2; i < half; ++i)
    divergence += std::exp(log_probabilities[i]) * (log_probabilities[i] - log_probabilities[half + i]) / 250;
  EXPECT_NEAR(row["kl_divergence"], divergence, divergence / 50);
}

TEST(MeasureProgram, PrintsATableInWhichARandomModelFindsNoKey) {
  const ScratchFolder folder;
  const std::vector<std::string> arguments{
      "--text", folder.write("text", numbers_text()), "--scored", "8", "--keys", "2"};
  const auto with = [&](const std::string& lengths) {
    std::vector<std::string> all = arguments;
    all.insert(all.end(), {"--lengths", lengths});
    return run_on(POLYROPE_MEASURE, "qwen3", all);
  };
  EXPECT_THAT(with("512").out,
              ::testing::ContainsRegex(R"(\| 512 \| 2 \| yarn:fit \| [0-9.]+ \| 0 of 2 \| `--` \|)"));
  EXPECT_THAT(with("40").err, ::testing::HasSubstr("too short for the keys"));
  EXPECT_THAT(with("99999").err, ::testing::HasSubstr("the longest length is 99999"));
}

}  // namespace
}  // namespace polyrope::testing
