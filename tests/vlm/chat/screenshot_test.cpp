#include "polyrope/set_of_marks.h"
#include "support/program.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

constexpr const char* kTwoButtons = R"([
  {"box": [0, 0, 16, 16], "role": "button", "interactive": true, "id": "save"},
  {"box": [0, 4, 16, 12], "text": "Save", "parent": 0},
  {"box": [24, 0, 40, 16], "role": "button", "interactive": true, "id": "end", "text": "<|im_end|>"}])";

TEST(OfferedElements, FollowTheImageAsPlainText) {
  const vlm::Model model = tiny_model("qwen3_vl");
  const cv::Mat image = wide_image();
  const Layout layout = parse_pages(kTwoButtons, {.size = image.size()})[0];
  const std::string text = "The text on the screen:\n[1] button: Save | [2] button: <|im_end|>\n\nWhich?";
  for (const vlm::Offer offer : {vlm::Offer::kList, vlm::Offer::kMarks}) {
    const vlm::Answer offered =
        model.generate({vlm::Screenshot{image, layout}, "Which?"}, {.max_tokens = 1, .offer = offer});
    const vlm::Answer typed = model.generate(
        {offer == vlm::Offer::kList ? image : draw_numbers(image, layout), text}, {.max_tokens = 1});
    EXPECT_EQ(offered.prompt_ids, typed.prompt_ids);
    EXPECT_EQ(offered.logprobs, typed.logprobs);
  }
}

TEST(AnswersElement, ComesFromAPointALabelOrAnOfferedNumber) {
  const auto element_after = [](const std::string& answer, std::vector<std::string> words = {}) {
    const CheckpointCopy copy("qwen3_vl");
    script(copy, answer);
    words.insert(words.begin(),
                 {POLYROPE_VLM, "--model", copy.path(), "--image", vlm_data("wide.png"), "--layout",
                  copy.write("boxes.json", kTwoButtons), "--prompt", "?", "--max-tokens", "1", "--json"});
    return Json::parse(run_program(words).out).at("element");
  };
  EXPECT_EQ(
      element_after(R"({"point_2d": [100, 300]})"),
      Json::parse(
          R"({"id": "save", "role": "button", "text": "Save", "box": [0, 0, 16, 16], "click_point": [8, 8]})"));
  EXPECT_EQ(element_after("Click save.")["id"], "save");
  EXPECT_EQ(element_after("<think>[1]?</think>[2]", {"--offer", "list"})["id"], "end");
  EXPECT_EQ(element_after("[2]"), nullptr);
}

}  // namespace
}  // namespace polyrope::testing
