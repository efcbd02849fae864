#include "support/program.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

TEST(VlmProgram, SaysHowMuchOfADamagedVideoItUsedAndNothingElse) {
  const ScratchFolder folder;
  const std::string whole = contents_of(POLYROPE_TEST_DATA "/video/b_frames.mp4");
  const auto ask = [&](std::size_t bytes) {
    return run_program({POLYROPE_VLM, "--model", vlm_data("qwen2_5_vl"), "--video",
                        folder.write("clip.mp4", whole.substr(0, bytes)), "--prompt", "?", "--max-tokens",
                        "1", "--quiet"});
  };
  EXPECT_EQ(ask(whole.size()).err, "");
  const Outcome cut = ask(whole.size() * 3 / 4);
  EXPECT_EQ(cut.status, 0);
  EXPECT_THAT(cut.err, ::testing::MatchesRegex("warning: [^\n]*clip.mp4: [^\n]* s of its 6.0 s were used\n"));
}

TEST(VlmProgram, SaysThatItDecodesAVideoBeforeItStarts) {
  const Outcome outcome = run_program({POLYROPE_VLM, "--model", vlm_data("qwen2_5_vl"), "--video",
                                       vlm_data("frames"), "--prompt=?", "--max-tokens=1"});
  EXPECT_THAT(outcome.err, ::testing::StartsWith("decoding " + vlm_data("frames") + ": 0%\n"));
}

}  // namespace
}  // namespace polyrope::testing
