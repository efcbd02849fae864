#include "polyrope/overlay.h"
#include "vlm/checkpoints.h"
#include "vlm/layers/patch_groups.h"

namespace polyrope::testing {
namespace {

using Groups = std::vector<Index>;

TEST(MergedPatches, AnswerAsTransformersDoesWithEachPatchReplacedByItsGroupsMean) {
  const Json cases = Json::parse(contents_of(vlm_data("merged.json")))["cases"];
  ASSERT_EQ(cases.size(), 4);
  for (const Json& each : cases) {
    SCOPED_TRACE(each["family"].dump());
    const std::vector<vlm::Part> question{read_image(vlm_data(each["image"])),
                                          expected_answers()["question"].get<std::string>()};
    const auto expected = AllNear(each["logprobs"].get<std::vector<double>>(), 1e-4);
    // One session, which must not take the plain features for the merged ones.
    vlm::Chat chat(tiny_model(each["family"]));
    const vlm::Answer plain = chat.ask(question, {.max_tokens = 5});
    EXPECT_EQ(plain.encoder_rows, plain.patches);
    EXPECT_THAT(plain.logprobs, ::testing::Not(expected));
    for (const vlm::AnswerOptions& options :
         {vlm::AnswerOptions{.max_tokens = 5, .merge_patches = true},
          vlm::AnswerOptions{.max_tokens = 5, .select = SelectOptions{}}}) {
      chat.restart();
      const vlm::Answer merged = chat.ask(question, options);
      EXPECT_EQ(merged.prompt_ids, plain.prompt_ids);
      EXPECT_EQ(merged.encoder_rows, each["rows"]);
      EXPECT_EQ(merged.ids, each["ids"].get<Ids>());
      EXPECT_THAT(merged.logprobs, expected);
    }
  }
}

TEST(MergedPatches, LeaveAnImageWithNothingAlikeAsItIs) {
  const vlm::Model model = tiny_model("qwen3_vl");
  EXPECT_EQ(model.generate({wide_image(), "What?"}, {.max_tokens = 2, .merge_patches = true}).logprobs,
            model.generate({wide_image(), "What?"}, {.max_tokens = 2}).logprobs);
}

TEST(MergedVideo, EncodesAStillSceneOnceButSeesASlowFade) {
  // Each step is 3 levels brighter than the last, so the fourth is the first to look new.
  const ScratchFolder frames;
  for (int number = 0; number < 10; ++number) {
    write_image(frames / (std::to_string(number) + ".png"), cv::Mat1b(16, 24, 100 + number / 2 * 3));
  }
  for (const char* family : {"qwen2_5_vl", "qwen3_vl"}) {
    const std::vector<vlm::Part> question{vlm::Video{frames.path()}, "What?"};
    const vlm::Answer plain = tiny_model(family).generate(question, {.max_tokens = 1});
    const vlm::Answer merged =
        tiny_model(family).generate(question, {.max_tokens = 1, .merge_patches = true});
    EXPECT_EQ(plain.encoded_pictures, 5);
    EXPECT_EQ(merged.encoded_pictures, 2);
    EXPECT_EQ(merged.encoder_rows * 4, merged.patches);
    EXPECT_EQ(merged.prompt_ids, plain.prompt_ids);
  }
}

TEST(PatchGroups, NeedEveryPixelOfEveryFrameToBeAlike) {
  const PictureSettings settings{.patch = 2, .merge = 2};
  const cv::Mat3b blank(4, 8, cv::Vec3b(100, 100, 100));
  cv::Mat3b marked = blank.clone();
  marked(0, 3)[1] += vlm::kAlikeLevels;
  marked(3, 4)[2] -= vlm::kAlikeLevels + 1;
  EXPECT_EQ(vlm::group_patches(std::vector<cv::Mat>{blank}, settings), (Groups{0, 0, 0, 0, 1, 1, 1, 1}));
  EXPECT_EQ(vlm::group_patches(std::vector<cv::Mat>{blank, marked}, settings),
            (Groups{0, 0, 0, 0, 1, 1, 2, 1}));
}

TEST(PatchGroups, StayWithinAWindowOfOddSide) {
  const std::vector<cv::Mat> blank{cv::Mat3b(2, 10, cv::Vec3b())};
  EXPECT_EQ(vlm::group_patches(blank, {.patch = 2, .merge = 1}), (Groups{0, 0, 1, 1, 2}));
  EXPECT_EQ(vlm::group_patches(blank, {.patch = 2, .merge = 1, .window = 6}), (Groups{0, 0, 1, 2, 2}));
}

}  // namespace
}  // namespace polyrope::testing
