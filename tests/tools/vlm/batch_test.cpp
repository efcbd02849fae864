// polyrope-vlm as scripts use it: batches, prompts from files, stop strings and saved conversations.

#include <sstream>

#include "support/program.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

using ::testing::HasSubstr;
using Words = std::vector<std::string>;

Words script_command(Words flags) {
  flags.insert(flags.begin(), {POLYROPE_VLM, "--model", vlm_data("qwen3_vl"), "--precision=f32", "--json",
                               "--quiet", "--max-tokens=6"});
  return flags;
}

Outcome run_script(const Words& flags, const std::string& input = "") {
  const ScratchFolder folder;
  return run_program(script_command(flags), folder.write("input", input));
}

std::vector<Json> printed_by(const Outcome& outcome) {
  std::vector<Json> values;
  std::istringstream out(outcome.out);
  for (std::string line; std::getline(out, line);) values.push_back(Json::parse(line));
  return values;
}

Json last_answer(const Words& flags, const std::string& input = "") {
  const Outcome outcome = run_script(flags, input);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const std::vector<Json> answers = printed_by(outcome);
  return answers.at(answers.size() - 1);
}

void expect_script_refused(const Words& flags, const std::string& cause, const std::string& input = "") {
  const Outcome outcome = run_script(flags, input);
  EXPECT_EQ(outcome.status, 2) << cause;
  EXPECT_EQ(outcome.out, "") << cause;
  EXPECT_THAT(outcome.err, HasSubstr(cause));
}

TEST(Batch, GivesEachLineTheAnswerOfItsOwnCommand) {
  const std::string wide = vlm_data("wide.png"), tall = vlm_data("tall.png"), frames = vlm_data("frames");
  const std::pair<std::string, Words> cases[] = {
      {R"({"prompt": "Hi"})", {"--prompt=Hi"}},
      {R"({"prompt": "A?", "images": [")" + wide + R"(", ")" + tall + R"("]})",
       {"--prompt=A?", "--image", wide, "--image", tall}},
      {R"({"video": ")" + frames + R"(", "image": ")" + wide + R"(", "prompt": "B?"})",
       {"--prompt=B?", "--video", frames, "--image", wide}},
      {R"({"messages": [{"role": "user", "content": "C?"}], "temperature": 2, "seed": 3})",
       {"--prompt=C?", "--temperature=2", "--seed=3"}}};
  std::string input = "\uFEFF";
  for (const auto& each : cases) input += each.first + "\r\n \r\n";
  const Outcome outcome =
      run_script({"--batch=-"}, input + R"({"id": {"a": [1]}, "prompt": "Hi", "max_tokens": 1})");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  const std::vector<Json> lines = printed_by(outcome);
  ASSERT_EQ(lines.size(), 5);
  for (int at = 0; at < 4; ++at) {
    const Json alone = last_answer(cases[at].second);
    EXPECT_EQ(lines[at]["id"], 2 * at + 1);
    EXPECT_EQ(lines[at].size(), alone.size() + 2);
    for (const char* key : {"prompt_ids", "ids", "text"}) EXPECT_EQ(lines[at][key], alone[key]) << at;
  }
  EXPECT_EQ(lines[4]["id"].dump(), R"({"a":[1]})");
  EXPECT_EQ(lines[4]["ids"].size(), 1);
  EXPECT_EQ(lines[4]["finish_reason"], "length");
}

TEST(Batch, GoesOnAfterBadLinesAndKeepsTheOrder) {
  const std::pair<std::string, const char*> bad[] = {
      {"{\"prompt\": \"\xFF", "not valid JSON"},
      {"[]", "must be a JSON object"},
      {R"({"promt": "Hi"})", "needs \"prompt\" or"},
      {R"({"prompt": "Hi", "messages": []})", "cannot go with"},
      {R"({"prompt": "Hi", "image": "absent.png"})", "absent.png"},
      {R"({"prompt": "Hi", "image": "/dev/stdin"})", "standard input"},
      {R"({"prompt": "Hi", "n": 2})", "\"n\" is not supported"},
      {R"({"prompt": ")" + std::string(2000, '~') + "\"}", "200"},
      {std::string(65 << 20, ' '), "limit of 64 MiB"}};
  std::string input;
  for (const auto& each : bad) input += "{\"prompt\": \"Hi\"}\n" + each.first + "\n";
  for (int more = 0; more < 200; ++more) input += "{\"id\": null}\n";  // more than may wait for their turn
  const Outcome outcome = run_script({"--batch=-", "--max-running=2", "--max-context=200"}, input);
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(outcome.err, "polyrope-vlm: standard input: 209 of 218 requests failed, the first on line 2\n");
  const std::vector<Json> lines = printed_by(outcome);
  ASSERT_EQ(lines.size(), 218);
  for (int at = 0; at < 9; ++at) {
    EXPECT_EQ(lines[2 * at].at("ids"), lines[0].at("ids"));
    EXPECT_EQ(lines[2 * at + 1]["id"], 2 * at + 2);
    EXPECT_THAT(lines[2 * at + 1].value("error", ""), HasSubstr(bad[at].second));
  }
  EXPECT_TRUE(lines[217].at("id").is_null());
  EXPECT_THAT(lines[217].value("error", ""), ::testing::StartsWith("line 218: "));
}

TEST(Batch, AnswersAPipeThatWaitsAndEndsIfItsOutputIsLost) {
  const ScratchFolder folder;
  const auto in_shell = [&](const char* text) {
    Words words = script_command({"--batch=-"});
    words.insert(words.begin(), {"/bin/sh", "-c", text, folder.path()});
    return run_program(words);
  };
  const Outcome talk = in_shell(R"(cd "$0"; mkfifo to from; "$@" <to >from & exec 3>to 4<from
      for id in 7 8; do echo "{\"id\": $id, \"prompt\": \"Hi\"}" >&3; head -n 1 <&4; done; exec 3>&-; wait $!)");
  EXPECT_EQ(talk.status, 0) << talk.err;
  EXPECT_EQ(printed_by(talk).at(1)["id"], 8);
  const Outcome lost = in_shell(R"(cd "$0"; exec 3<>to; echo '{"prompt": "Hi"}' >&3; "$@" <to >/dev/full)");
  EXPECT_EQ(lost.status, 1);
  EXPECT_THAT(lost.err, HasSubstr("cannot write"));
}

TEST(PromptFile, GivesThePromptOfACleanText) {
  const ScratchFolder folder;
  const Json expected = last_answer({"--prompt", "One\n\nTwo?"})["prompt_ids"];
  EXPECT_EQ(last_answer({"--prompt-file", folder.write("p", "\uFEFFOne\r\n\r\nTwo?\r\n")})["prompt_ids"],
            expected);
  EXPECT_EQ(last_answer({"--prompt", "-"}, "One\n\nTwo?")["prompt_ids"], expected);
  expect_script_refused({"--prompt-file=-"}, "the prompt is empty", "\n");
  expect_script_refused({"--prompt-file=-", "--chat"}, "--prompt-file - and --chat want standard input");
  expect_script_refused({"--batch=-", "--prompt=Hi"}, "cannot go with --prompt");
  for (const char* flag : {"--prompt-file=-", "--batch=-"})
    expect_script_refused({flag}, "UTF-16", "\xFF\xFE{");
}

TEST(StopFlag, EndsTheAnswerBeforeItsText) {
  const Json whole = last_answer({"--prompt=Hi"});
  const std::string text = whole["text"];
  const auto letter = std::find_if(text.begin() + 1, text.end(), [](char c) { return c >= 'A'; });
  ASSERT_NE(letter, text.end()) << text;
  const Json cut = last_answer({"--prompt=Hi", "--stop", {*letter}, "--stop=never"});
  EXPECT_EQ(cut["text"], text.substr(0, text.find(*letter)));
  EXPECT_EQ(cut["finished"], true);
}

TEST(SavedConversation, GoesOnInANewProcessWithNothingReadAgain) {
  const ScratchFolder folder;
  const std::string file = folder / "talk", wide = vlm_data("wide.png");
  const Json expected = last_answer({"--image", wide, "--chat"}, "One?\nTwo?\nThree?\n");
  last_answer({"--image", wide, "--prompt=One?", "--save", file});
  last_answer({"--chat", "--resume", file, "--save", file}, "Two?\n");
  const Json resumed = last_answer({"--prompt=Three?", "--resume", file});
  for (const char* key : {"prompt_ids", "ids", "reused_tokens"}) EXPECT_EQ(resumed[key], expected[key]);
  EXPECT_GT(resumed["reused_tokens"], 0);
  EXPECT_EQ(resumed["encoded_pictures"], 0);
}

TEST(SavedConversation, IsRefusedBeforeTheWorkIfItsFileIsWrong) {
  const ScratchFolder folder;
  const std::string bytes = contents_of(vlm_data("wide.png")), image = folder.write("a.png", bytes);
  expect_script_refused({"--prompt=?", "--save", folder / "absent/talk"}, "cannot write");
  expect_script_refused({"--prompt=?", "--image", image, "--save", folder / "./a.png"}, "would replace");
  expect_script_refused({"--prompt=?", "--video", folder.path(), "--save", image}, "would replace");
  expect_script_refused({"--chat", "--save", image}, "would replace", "/image " + image + "\n?\n");
  expect_script_refused({"--prompt=?", "--resume", image}, "a.png");
  EXPECT_EQ(contents_of(image), bytes);
}

}  // namespace
}  // namespace polyrope::testing
