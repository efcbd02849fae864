#include "support/program.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

using ::testing::HasSubstr;

Outcome run_pipeline(const std::string& name, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), POLYROPE_EXAMPLES "/vlm/" + name);
  return run_program(arguments);
}

TEST(Pipelines, ASecondQuestionAboutAnImageReusesTheCache) {
  for (const char* family : {"qwen2_5_vl", "idefics3"}) {
    SCOPED_TRACE(family);
    vlm::Chat chat(vlm::Model::load(vlm_data(family)));
    const vlm::AnswerOptions options{.max_tokens = 128, .max_pixels = 1'000'000};
    const vlm::Answer first = chat.ask({read_image(vlm_data("wide.png")), "What?"}, options);
    const vlm::Answer second = chat.ask({"Why?"}, options);
    ASSERT_GE(second.reused_tokens, std::ssize(first.prompt_ids));

    const Outcome outcome =
        run_pipeline("ask_about_image", {vlm_data(family), vlm_data("wide.png"), "What?", "Why?"});
    EXPECT_EQ(outcome.out, first.text + "\n" + second.text + "\n");
    EXPECT_THAT(outcome.err, HasSubstr(" " + std::to_string(second.reused_tokens) + " from the cache"));
  }
}

TEST(Pipelines, AVideosStepsFollowEachOtherInTime) {
  const Outcome outcome =
      run_pipeline("ask_about_video", {vlm_data("qwen2_vl"), vlm_data("frames"), "What?"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  // Four frames make two steps of 3 x 4 tokens, after 41 tokens of text.
  EXPECT_THAT(outcome.out, ::testing::EndsWith("24 visual tokens\n"
                                               "slots 41 to 52: from (41 41 41) to (41 43 44)\n"
                                               "slots 53 to 64: from (42 41 41) to (42 43 44)\n"));
}

TEST(Pipelines, APointOnAScreenshotBecomesAClickOnItsElement) {
  const std::string page = POLYROPE_TEST_DATA "/layout/scrolled-emulated";
  const auto click_after = [&](const std::string& answer) {
    const CheckpointCopy copy("qwen3_vl");
    script(copy, answer);
    return run_pipeline("screenshot_to_click", {copy.path(), page + ".png", page + ".json", "Save"});
  };
  // Qwen3-VL counts thousandths of 800 x 600 pixels. The page is scrolled by (100, 400), at a pixel ratio
  // of 2.
  EXPECT_EQ(click_after(R"({"point_2d": [190, 120]})").out,
            "the model points at [152, 72] in the screenshot\n"
            "click the button at [176, 436] in the layout's coordinates\n");
  EXPECT_THAT(click_after(R"({"point_2d": [990, 500]})").err, HasSubstr("nothing there takes a click"));
  EXPECT_THAT(click_after("Where?").err, HasSubstr("the answer names no point"));
}

TEST(Pipelines, APageIsReadRegionByRegion) {
  const CheckpointCopy copy("glm_ocr");
  const std::string text =
      tiny_model("glm_ocr").generate({wide_image()(cv::Rect(2, 3, 20, 9)), "OCR:"}, {.max_tokens = 1}).text;
  copy.write("page.json", R"([{"box": [0, 0, 43, 25]}, {"box": [2, 3, 22, 12], "parent": 0},
                              {"box": [2, 3, 9, 12], "parent": 1, "role": "word", "text": "a"}, {"box": [5.5, 14, 60, 24]}])");
  const Outcome outcome =
      run_pipeline("read_regions", {copy.path(), vlm_data("wide.png"), copy / "page.json", "OCR:"});
  EXPECT_THAT(outcome.out, ::testing::StartsWith("[20 x 9 from (2, 3)]\n" + text)) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("\n\n[38 x 10 from (5, 14)]\n"));
}

TEST(Pipelines, OnlyAnotherAxisSplitChangesAnAnswersProbability) {
  const auto change_under = [](const char* family, const char* t, const char* h, const char* w) {
    const Outcome outcome =
        run_pipeline("change_axis_split", {vlm_data(family), vlm_data("wide.png"), "What?", t, h, w});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    const auto number_after = [&](const std::string& label) {
      return std::stod(outcome.out.substr(outcome.out.rfind(label) + label.size()));
    };
    return std::abs(number_after("log-probability is ") - number_after("as released, and "));
  };
  EXPECT_LT(change_under("qwen3_vl", "4", "2", "2"), 1e-3);  // its own split
  EXPECT_GT(change_under("qwen3_vl", "8", "0", "0"), 0.1);
  EXPECT_GT(change_under("idefics3", "2", "1", "1"), 0.1);  // from 1-D RoPE
}

}  // namespace
}  // namespace polyrope::testing
