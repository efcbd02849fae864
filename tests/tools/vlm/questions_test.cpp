#include <cmath>

#include "support/program.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

/// The design of the tiny qwen3_vl checkpoint, but for what `rotary` replaces.
std::string tiny_convention(const Json& rotary = Json::object()) {
  Json convention = Json::parse(Convention::load(vlm_data("qwen3_vl")).to_json());
  convention["rotary"].update(rotary);
  convention.erase("trained_length");
  return convention.dump();
}

class MeasureQuestions : public ::testing::Test {
 protected:
  static constexpr std::string_view kQuestions =
      "{\"image\": \"wide.png\", \"prompt\": \"What?\", \"answer\": [\"cat\", \"cat 2\", 7]}\n\n"
      "{\"videos\": [\"frames\"], \"question\": \"When?\", \"answers\": \"Now\", \"id\": \"clip\"}\n";

  MeasureQuestions() {
    for (const char* name : {"wide.png", "frames"}) std::filesystem::copy(vlm_data(name), folder / name);
  }

  Outcome measure(std::string_view questions, std::vector<std::string> flags,
                  const std::string& model = vlm_data("qwen3_vl")) const {
    flags.insert(flags.begin(),
                 {POLYROPE_MEASURE, "--model", model, "--questions", folder.write("q.jsonl", questions),
                  "--quiet", "--max-tokens=1", "--precision=f32"});
    return run_program(flags);
  }

  static Json results_of(const Outcome& outcome) {
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Json::parse(outcome.out)["results"];
  }

  /// Decodes each spelling token by token in a session of its own, and adds up their probabilities.
  static double decoded(const vlm::Model& model, const std::vector<vlm::Part>& question,
                        const std::vector<std::string>& spellings) {
    double total = 0;
    for (const std::string& spelling : spellings) {
      vlm::Chat chat(model);
      chat.ask(question, {.max_tokens = 1});
      double probability = 1;
      for (const TokenId id : model.tokenizer().encode(spelling)) {
        double sum = 0;
        for (const double logit : chat.session().logits()) sum += std::exp(logit);
        probability *= std::exp(chat.session().logits()[id]) / sum;
        chat.session().append(id);
      }
      total += probability;
    }
    return std::log(total);
  }

  ScratchFolder folder;
};

TEST_F(MeasureQuestions, GivesEachDesignsLogProbabilityOfTheAnswers) {
  const std::string other = folder.write("other.json", tiny_convention({{"base", 3}}));
  const Json results = results_of(measure(kQuestions, {"--convention=own", "--convention", other, "--json"}));
  ASSERT_EQ(results.size(), 2);
  EXPECT_EQ(results[1]["design"], other);
  EXPECT_EQ(results[0]["replies"][0]["id"], 1);
  EXPECT_EQ(results[0]["replies"][1]["id"], "clip");

  const vlm::Model stock = tiny_model("qwen3_vl");
  double changes[2] = {};
  for (const int design : {0, 1}) {
    const vlm::Model model = design == 0 ? stock : stock.with_convention(Convention::load(other));
    // A reply that begins with "cat 2" begins with "cat", and must not count twice.
    const double expected[] = {
        decoded(model, {wide_image(), "What?"}, {"cat", " cat", "Cat", " Cat", "7", " 7"}),
        decoded(model, {vlm::Video{vlm_data("frames")}, "When?"}, {"now", " now", "Now", " Now"})};
    for (const int question : {0, 1}) {
      EXPECT_NEAR(results[design]["replies"][question]["log_probability"], expected[question], 1e-4);
      changes[question] = expected[question] - changes[question];
    }
    EXPECT_NEAR(results[design]["log_probability"], (expected[0] + expected[1]) / 2, 1e-4);
  }
  EXPECT_GT(std::abs(changes[0] - changes[1]), 0.002);
  EXPECT_NEAR(results[1]["against_first"]["change"], (changes[0] + changes[1]) / 2, 1e-4);
  EXPECT_NEAR(results[1]["against_first"]["standard_error"], std::abs(changes[0] - changes[1]) / 2, 1e-4);
}

TEST_F(MeasureQuestions, CountsAReplyThatHasAnAnswersWords) {
  const CheckpointCopy scripted("qwen3_vl");
  script(scripted, "<think>blue</think>A **RED** Café: -3.5 or `1,200`, 黒猫 x-ray.");
  const std::pair<Json, bool> answers[] = {{"red", true},    {"red cafe\u0301", true},
                                           {"ＲＥＤ", true}, {-3.5, true},
                                           {"1,200", true},  {"猫", true},
                                           {"X ray", true},  {Json::array({"no", "or"}), true},
                                           {"blue", false},  {"re", false},
                                           {"cafe", false},  {"café red", false},
                                           {3.5, false},     {-3, false},
                                           {200, false},     {"a red café -3.5 or 1,200 黒猫 x-ray", true}};
  std::string questions;
  for (const auto& [answer, right] : answers)
    questions += Json{{"prompt", "?"}, {"answer", answer}}.dump() + '\n';
  const Json result = results_of(measure(questions, {"--json"}, scripted.path()))[0];
  for (std::size_t i = 0; i < std::size(answers); ++i) {
    EXPECT_EQ(result["replies"][i]["right"], answers[i].second) << answers[i].first;
  }
  EXPECT_EQ(result["accuracy"], 9.0 / 16);
  EXPECT_THAT(measure(questions, {"--match=exact"}, scripted.path()).out,
              HasSubstr("| own | 1 of 16 | 6.2% |"));
}

TEST_F(MeasureQuestions, CountsTheAnswersThatASplitGainsAndLoses) {
  const vlm::Model stock = tiny_model("qwen3_vl");
  const std::string other = folder.write("other.json", tiny_convention({{"top_frequency", 3}}));
  const vlm::Model changed = stock.with_convention(Convention::load(other));
  // The first prompt to which the two give different words.
  for (int number = 0; number < 200; ++number) {
    const std::string prompt = std::to_string(number * number);
    const auto reply = [&](const vlm::Model& model) {
      return model.generate({prompt}, {.max_tokens = 1}).text;
    };
    const std::string before = reply(stock), after = reply(changed);
    if (before == after || std::isalnum(before.back() & 0xFF) == 0 || std::isalnum(after.back() & 0xFF) == 0)
      continue;
    const auto line = [&](const std::string& answer) {
      return Json{{"prompt", prompt}, {"answer", answer}}.dump() + '\n';
    };
    EXPECT_THAT(
        measure(line(before) + line(before) + line(after), {"--convention=own", "--convention", other}).out,
        ContainsRegex(
            R"(own \| 2 of 3 .*other.json \| 1 of 3 \| 33.3% \| -[0-9.]+ \| 1 \| 2 \| [-+][0-9.]+ ± )"));
    return;
  }
  FAIL() << "the two designs always agree";
}

TEST_F(MeasureQuestions, ReadsTheSameFromWindowsAndFromAList) {
  const std::string first = R"({"image": "wide.png", "prompt": "What?", "answer": "cat"})",
                    second = R"({"prompt": "Who?", "answer": 7})";
  const Json plain = results_of(measure(first + '\n' + second, {"--json"}));
  EXPECT_EQ(results_of(measure("\uFEFF" + first + "\r\n" + second + "\r\n\r\n", {"--json"})), plain);
  EXPECT_EQ(results_of(measure("[\n" + first + ",\n" + second + "\n]", {"--json"})), plain);
}

TEST_F(MeasureQuestions, NamesABadLineBeforeItLooksForTheModel) {
  for (const auto& [line, cause] :
       {std::pair(R"({"prompt": "?", "answer": )", "not valid JSON.* at column 27"),
        {R"({"prompt": "?"})", "answer is missing"},
        {R"({"prompt": "?", "answer": ["a", "?"]})", "answer\\[1\\] is .*punctuation"},
        {R"({"imgae": "wide.png", "prompt": "?", "answer": "a"})", "imgae is not supported"},
        {R"({"image": "q.jsonl", "prompt": "?", "answer": "a"})", ".*q.jsonl"},
        {R"({"video": "absent.mp4", "prompt": "?", "answer": "a"})", ".*absent.mp4"}}) {
    const Outcome outcome = measure(std::string(kQuestions) + line, {}, folder / "absent");
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, ContainsRegex(std::string("q.jsonl, line 4: ") + cause));
  }
}

TEST_F(MeasureQuestions, RefusesAConventionOfAnotherWidthBeforeItReadsWeights) {
  const CheckpointCopy damaged("qwen3_vl");
  damaged.write("model.safetensors", "");
  const std::string wide = folder.write("wide.json", R"({"polyrope_convention": 1})");
  EXPECT_THAT(
      measure(kQuestions, {"--convention", wide}, damaged.path()).err,
      HasSubstr("wide.json: the convention's head_dim is 128, but the model's is 16: give --head-dim 16"));
  EXPECT_THAT(measure(kQuestions, {"--convention", wide, "--head-dim=32"}, damaged.path()).err,
              HasSubstr("--head-dim is 32, but the model's is 16"));
  const Json results =
      results_of(measure(kQuestions, {"--convention=own", "--convention", wide, "--head-dim=16", "--json"}));
  EXPECT_EQ(results[0]["design"], "own");
  EXPECT_EQ(results[1]["design"], wide + " (head_dim 16)");
}

TEST_F(MeasureQuestions, FitsAPresetToTheModelsHeadsAndNamesEachSplit) {
  const Json results = results_of(
      measure(kQuestions, {"--convention=videorope", "--sections=own", "--sections=2, 2, 4", "--json"}));
  ASSERT_EQ(results.size(), 2);
  EXPECT_EQ(results[0]["design"], "videorope (head_dim 16)");
  EXPECT_EQ(results[1]["design"], "videorope (head_dim 16; split changed to 2,2,4)");
  EXPECT_NE(results[1]["against_first"]["change"], 0);
}

TEST(MeasureProgram, ReadsTextUnderEachConventionWithItsOwnScaling) {
  const ScratchFolder folder;
  Json stretched = Json::parse(tiny_convention());
  stretched["scaling"] = {{"type", "linear"}, {"factor", 4}};
  const std::string file = folder.write("stretched.json", stretched.dump());
  const auto rows_with = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(), {POLYROPE_MEASURE, "--model", vlm_data("qwen3_vl"), "--text",
                                 folder.write("text", contents_of(vlm_data("expected.json")).substr(0, 500)),
                                 "--lengths=64", "--scored=20", "--keys=0", "--json"});
    return Json::parse(run_program(flags).out)["results"];
  };
  const Json scaled = rows_with({"--scaling=none", "--scaling=linear:4"});
  const Json rows = rows_with({"--convention=own", "--convention", file});
  ASSERT_EQ(rows.size(), 2);
  EXPECT_EQ(rows[1]["design"], file);
  EXPECT_NE(rows[0]["perplexity"], rows[1]["perplexity"]);
  for (const int row : {0, 1}) EXPECT_EQ(rows[row]["perplexity"], scaled[row]["perplexity"]);
  // The file states no trained length, so YaRN takes the checkpoint's.
  EXPECT_EQ(rows_with({"--convention", file, "--scaling=yarn:2"})[0]["perplexity"],
            rows_with({"--scaling=yarn:2"})[0]["perplexity"]);
}

}  // namespace
}  // namespace polyrope::testing
