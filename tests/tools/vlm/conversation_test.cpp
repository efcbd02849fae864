#include <csignal>

#include "support/program.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

using ::testing::HasSubstr;

Outcome converse(const std::string& lines) {
  const ScratchFolder folder;
  return run_program({POLYROPE_VLM, "--model", vlm_data("qwen3_vl"), "--chat", "--json", "--max-tokens", "1"},
                     folder.write("lines", lines));
}

Index answers_in(const Outcome& outcome) { return std::ranges::count(outcome.out, '\n'); }

TEST(Conversation, AnswersNoQuestionWhoseAttachmentDidNotLoad) {
  const std::string good = "/image " + vlm_data("wide.png") + "\n";
  const std::string no_video = "/video " + vlm_data("expected.json") + "\n";
  for (const std::string& attached :
       {std::string("/image absent.png\n"), std::string("/image\n"), std::string("/imgae a.png\n"),
        "/image absent.png\n" + good, good + "/layout absent.xml\n", no_video}) {
    const Outcome outcome = converse(attached + "What is it?\nAnd its colour?\n");
    EXPECT_EQ(outcome.status, 2) << attached;
    EXPECT_EQ(outcome.out, "") << attached;
    EXPECT_THAT(outcome.err, HasSubstr("the question was not asked")) << attached;
  }
  EXPECT_EQ(answers_in(converse("/image absent.png\nOne?\n" + good + "Two?\nThree?\n")), 2);
  EXPECT_EQ(answers_in(converse("/image absent.png\nOne?\n/restart\nTwo?\n")), 1);
}

TEST(Conversation, KeepsCommandsFromTheModel) {
  const Outcome outcome = converse("/help\n/image  '" + vlm_data("wide.png") +
                                   "' \n/usr/bin?\n /exit\n/no_think\n/EXIT \nLate?\n");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(answers_in(outcome), 3);
  EXPECT_THAT(outcome.err, HasSubstr("/restart"));
}

TEST(Conversation, GoesOnAfterCtrlCStopsAnAnswer) {
  const CheckpointCopy endless("llama");
  endless.patch("config.json", R"({"eos_token_id": null})");
  const std::string command = "echo $$; exec '" POLYROPE_VLM "' --model '" + endless.path().string() +
                              "' --chat --raw --max-tokens 50000 --threads 1 <'" +
                              endless.write("lines", "One?\n/help\n").string() + "' 2>'" +
                              (endless / "err").string() + "'";
  std::FILE* out = popen(command.c_str(), "r");  // NOLINT(*-command-processor)
  pid_t program = 0;
  ASSERT_EQ(std::fscanf(out, "%d%*c", &program), 1);  // NOLINT(*-string-to-number-conversion)
  ASSERT_NE(std::fgetc(out), EOF);                    // the answer has begun
  kill(program, SIGINT);
  while (std::fgetc(out) != EOF) continue;
  EXPECT_EQ(pclose(out), 0);
  EXPECT_THAT(contents_of(endless / "err"), ::testing::ContainsRegex("; stopped\n.*/restart"));
}

}  // namespace
}  // namespace polyrope::testing
