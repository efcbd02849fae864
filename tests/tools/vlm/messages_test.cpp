#include "polyrope/overlay.h"
#include "support/program.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

TEST(Programs, FailWhenTheirOutputIsLost) {
  const ScratchFolder folder;
  const std::string text = folder.write("text", contents_of(vlm_data("expected.json")).substr(0, 2000));
  const std::vector<std::string> commands[] = {
      {POLYROPE_VLM, "--prompt=hi", "--max-tokens=2"},
      {POLYROPE_VLM, "--prompt=hi", "--max-tokens=2", "--json"},
      {POLYROPE_VLM, "--help"},
      {POLYROPE_MEASURE, "--text", text, "--lengths=100", "--scored=10", "--keys=0", "--scaling=none"}};
  for (std::vector<std::string> words : commands) {
    words.insert(words.end(), {"--model", vlm_data("llama")});
    expect_failure_without_output(words);
  }
}

TEST(Programs, GiveTheirVersionWithoutAModel) {
  for (const char* program : {POLYROPE_VLM, POLYROPE_MEASURE}) {
    const Outcome outcome = run_program({program, "--version"});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.out, ::testing::MatchesRegex("[0-9.]+\n"));
  }
}

TEST(Programs, WarnAndAnnounceLongWorkBeforeItStarts) {
  const CheckpointCopy checkpoint("qwen2_vl");
  checkpoint.patch("config.json", R"({"max_position_embeddings": 32})");
  const std::string photo = checkpoint / "photo.png";
  write_image(photo, cv::Mat::zeros(40 * 8, 50 * 8, CV_8UC3));
  const auto ask = [&](const char* flag) {
    return run_program({POLYROPE_VLM, "--model", checkpoint.path(), "--image", photo, "--prompt=?",
                        "--max-tokens=1", flag})
        .err;
  };
  EXPECT_THAT(
      ask("--max-pixels=2000000"),
      ContainsRegex(
          "^warning: [^\n]*trained on 32[^\n]*\n20[0-9][0-9] tokens to read \\(2000 visual\\), which will "
          "take about [^\n]*--max-pixels\n"));
  EXPECT_THAT(ask("--max-pixels=2000"), ::testing::Not(HasSubstr("tokens to read")));
}

TEST(VlmProgram, DrawsOnTheImageOfItsMessagesButNotOverIt) {
  const ScratchFolder folder;
  const std::string photo = folder.write("photo.png", contents_of(vlm_data("wide.png")));
  const std::string messages = folder.write(
      "messages.json", R"([{"role": "user", "content": [{"type": "image", "path": ")" + photo + R"("}]}])");
  const auto draw = [&](const std::string& file, const char* flag) {
    return run_program({POLYROPE_VLM, "--model", vlm_data("qwen2_vl"), "--messages", messages, "--draw", file,
                        "--max-tokens=1", flag});
  };
  for (const char* flag : {"--quiet", "--chat", "--prompt=?"}) {
    EXPECT_EQ(draw(folder / "marked.png", flag).status, 0) << flag;
    EXPECT_TRUE(std::filesystem::remove(folder / "marked.png")) << flag;
  }
  EXPECT_EQ(draw(photo, "--quiet").status, 2);
}

TEST(Programs, AnnounceAllOfAMeasurementsRuns) {
  const ScratchFolder folder;
  // Two of the three scalings give the same table, and share a run.
  const Outcome outcome = run_program(
      {POLYROPE_MEASURE, "--model", vlm_data("llama"), "--text",
       folder.write("text", contents_of(vlm_data("expected.json")).substr(0, 6000)), "--lengths=2000",
       "--keys=0", "--scaling=none", "--scaling=linear:1", "--scaling=linear:2"});
  EXPECT_THAT(outcome.err, ContainsRegex("^4000 tokens to read, which will take about [^\n]*--lengths"));
}

}  // namespace
}  // namespace polyrope::testing
