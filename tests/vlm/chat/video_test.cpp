#include <algorithm>

#include "vlm/chat/video_captions.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

using ::testing::HasSubstr;

// The texts are those of SmolVLMProcessor in transformers 5.27.
TEST(VideoCaptions, SpellNumbersAndTimesAsPythonDoes) {
  EXPECT_THAT(vlm::video_introduction(13, 59.9), HasSubstr(" of thirteen frames from a 0:00:59 "));
  EXPECT_THAT(vlm::video_introduction(64, 3725), HasSubstr(" of sixty-four frames from a 1:02:05 "));
  EXPECT_THAT(vlm::video_introduction(120, 86'401),
              HasSubstr(" one hundred and twenty frames from a 1 day, 0:00:01 "));
  EXPECT_THAT(vlm::video_introduction(1234, 0),
              HasSubstr(" one thousand, two hundred and thirty-four frames"));
  EXPECT_EQ(vlm::frame_caption(6059.9), "\nFrame from 100:59:");
}

TEST(VideoDecoding, ReportsProgressFromItsStartAndCanBeStopped) {
  vlm::Chat chat(tiny_model("qwen2_5_vl"));
  const vlm::Video video{POLYROPE_TEST_DATA "/video/b_frames.mp4"};
  std::vector<Index> reports;
  const auto stop_early = [&](std::string_view step, Index done, Index /*total*/) {
    reports.push_back(done);
    if (done > 0) throw Error(std::string(step));
  };
  EXPECT_THAT([&] { chat.ask({video}, {.progress = stop_early}); },
              Refuses("decoding " + video.source.string()));
  reports.erase(std::ranges::unique(reports).begin(), reports.end());  // a slow run repeats some
  EXPECT_THAT(reports, ::testing::ElementsAre(0, 2));
  EXPECT_EQ(chat.ask({"Hi"}, {.max_tokens = 1}).visual_tokens, 0);
}

TEST(SmolVlmVideo, IsItsFramesAsUnsplitImagesBetweenCaptions) {
  const CheckpointCopy copy("idefics3");
  const vlm::Answer answer =
      copy.load().generate({vlm::Video{vlm_data("frames")}, "What?"}, {.max_tokens = 3});

  std::vector<vlm::Part> parts{
      "You are provided the following series of four frames from a 0:00:04 [H:MM:SS] video.\n"};
  for (const std::string second : {"0", "1", "2", "3"}) {
    parts.insert(parts.end(),
                 {"\nFrame from 00:0" + second + ":", read_image(vlm_data("frames/" + second + ".png"))});
  }
  parts.emplace_back("\n\nWhat?");
  copy.patch("preprocessor_config.json", R"({"do_image_splitting": false})");
  const vlm::Answer expected = copy.load().generate(parts, {.max_tokens = 3});
  EXPECT_EQ(answer.prompt_ids, expected.prompt_ids);
  EXPECT_EQ(answer.logprobs, expected.logprobs);
  EXPECT_EQ(answer.visual_tokens, 4 * 4);
}

}  // namespace
}  // namespace polyrope::testing
