#include "polyrope/vlm/marks.h"

#include <gmock/gmock.h>

#include <opencv2/core.hpp>
#include <sstream>

#include "polyrope/safetensors.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;

std::vector<vlm::Mark> on_a_screen(std::string_view answer,
                                   vlm::MarkUnits units = vlm::MarkUnits::kThousandths) {
  return vlm::find_marks(answer, units, {1920, 1080}, {1316, 728});
}

TEST(Marks, MapToTheOriginalImageOnEachAxis) {
  const Box box{480, 540, 1440, 1080};
  EXPECT_THAT(on_a_screen("[250,500,750,1000]"), ElementsAre(FieldsAre("", box)));
  EXPECT_THAT(on_a_screen("[329, 364, 987, 728]", vlm::MarkUnits::kResizedPixels),
              ElementsAre(FieldsAre("", box)));
  EXPECT_THAT(
      on_a_screen("<|object_ref_start|>a cat<|object_ref_end|><|box_start|>(250,500),(750,1000)<|box_end|>"),
      ElementsAre(FieldsAre("a cat", box)));
  EXPECT_THAT(on_a_screen(R"(Here: ```json [{"bbox_2d": [250, 500, 750, 1200], "label": "猫"},
                             {"point_2d": [500, 250]}, {"bbox_2d": [1, 2)"),
              ElementsAre(FieldsAre("猫", box), FieldsAre("", Box{960, 270, 960, 270})));
}

/// Each mark as "LABEL X,Y" or "LABEL X1,Y1,X2,Y2", in an image of the model's own size.
std::string read(std::string_view answer) {
  std::ostringstream all;
  for (const vlm::Mark& mark :
       vlm::find_marks(answer, vlm::MarkUnits::kResizedPixels, {200, 100}, {200, 100})) {
    all << (all.tellp() > 0 ? "; " : "") << mark.label << (mark.label.empty() ? "" : " ") << mark.box.left
        << ',' << mark.box.top;
    if (!mark.is_point()) all << ',' << mark.box.right << ',' << mark.box.bottom;
  }
  return all.str();
}

TEST(Marks, AreReadInEachFormThatGroundingModelsWrite) {
  const std::pair<const char*, const char*> cases[] = {
      {R"(<points x1="30" y1="12" x2="5.5" y2="6" alt="a > b">cats</points>)", "cats 30,12; cats 5.5,6"},
      {"<points x1=30 y1=12 alt='cat'></points> <point x=\"1\" y=\"2\"/>", "cat 30,12; 1,2"},
      {R"(<points x1="30,12" alt="cat">cat</points>)", "cat 30,12"},
      {"Action: click(start_box='(30,12)')", "30,12"},
      {"click(start_box='<|box_start|>(30,12)<|box_end|>')", "30,12"},
      {"click(point='<point>52 40</point>')", "52,40"},
      {"click(start_box='<bbox>1 2 30 40</bbox>')", "1,2,30,40"},
      {"drag(start_box='[1, 2, 3, 4]', end_box=[5, 6, 7, 8])", "1,2,3,4; 5,6,7,8"},
      {"scroll(start_point=\"<point>1 2</point>\", direction='down')", "1,2"},
      {"Click(30, 12)", "30,12"},
      {"pyautogui.doubleClick(x=30, y=12, interval=0.1)", "30,12"},
      {"pyautogui.click(x=0.25, y=0.5)", "50,50"},
      {"{'action': 'CLICK', 'value': None, 'position': [0.1, 1]}", "20,100"},
      {R"({"action": "click_absolute", "x": 30, "y": 12})", "30,12"},
      {R"({"x": 30, "y": 12})", "30,12"},
      {R"(<tool_call>{"name": "use", "arguments": {"coordinate": [1, 2], "coordinate2": [3, 4]}}</tool_call>)",
       "1,2; 3,4"},
      {"<parameter=coordinate>\n[30, 12]\n</parameter>", "30,12"},
      {R"(It's {"label": "a } b", "more": {"n": 1}, "bbox_2d": [30, 40, 1, 2]})", "a } b 1,2,30,40"},
      {R"({"point_2d": [[1, 2], [3, 4]], "label": "eye"})", "eye 1,2; eye 3,4"},
      {"<ref>cat</ref><box>[[1,2,3,4],[5,6,7,8]]</box>", "cat 1,2,3,4; cat 5,6,7,8"},
      {"<|point_start|>(1,2)<|point_end|> and {\"point\": [3, 4]}", "1,2; 3,4"},
      {"```json\n[1, 2, 3, 4]\n```", "1,2,3,4"},
      {"<answer>(30, 12)</answer>", "30,12"},
      {"(30, 12).", "30,12"},
  };
  for (const auto& [answer, marks] : cases) EXPECT_EQ(read(answer), marks) << answer;
}

TEST(Marks, LeaveOutTheReasoning) {
  const std::string rejected = R"({"bbox_2d": [5, 6, 7, 8]} or click(9, 9)? No.)";
  EXPECT_EQ(read("<think>" + rejected + "</think>\n(1, 2)"), "1,2");
  EXPECT_EQ(read(rejected + "</think>[1, 2]"), "1,2");
  EXPECT_EQ(read("click(1, 2)<think>" + rejected + "</think>click(3, 4)<think>" + rejected), "1,2; 3,4");
  EXPECT_EQ(read("Thought: " + rejected + "\nAction: click(start_box='(1,2)')"), "1,2");
}

TEST(Marks, LeaveOutReasoningThatTheTemplateOpened) {
  // A model that can only name one point: two tokens spell it, and one of them always has the top logit.
  const CheckpointCopy checkpoint("qwen2_5_vl");
  Json tokenizer = Json::parse(contents_of(checkpoint / "tokenizer.json"));
  const Safetensors stock(checkpoint / "model.safetensors");
  std::map<std::string, StoredTensor> tensors;
  Shape shape;
  for (const std::string& name : stock.names()) {
    tensors[name] = stock.at(name);
    if (name.ends_with("embed_tokens.weight")) shape = stock.matrix_shape(name);
  }
  TokenMatrix<> head = TokenMatrix<>::Zero(shape.tokens, shape.channels);
  auto token = tokenizer["added_tokens"].rbegin();
  for (const auto& [text, sign] : {std::pair("(3,2)", 1.0F), std::pair("(3, 2)", -1.0F)}) {
    token->update({{"content", text}, {"special", false}});
    head((*token++)["id"].get<Index>(), 0) = sign;
  }
  tensors["lm_head.weight"] = {"F32", {shape.tokens, shape.channels}, stored({head, 1}).bytes};
  write_safetensors(checkpoint / "model.safetensors", tensors);
  checkpoint.write("tokenizer.json", tokenizer.dump());

  const auto marks_after = [&](const std::string& opening) {
    const vlm::TemplateSource source{"<|vision_start|><|image_pad|><|vision_end|>" + opening};
    return vlm::Chat(checkpoint.load(), {.chat_template = source})
        .ask({read_image(vlm_data("wide.png"))}, {.max_tokens = 1})
        .marks.size();
  };
  EXPECT_EQ(marks_after("<think>\n\n"), 0);
  EXPECT_EQ(marks_after("<think>\n</think>\n"), 1);
}

TEST(Marks, AreNotFoundInProseOrInWhatIsCutShort) {
  for (const char* answer :
       {"So x=3, y=4.", R"([{"x": 1, "y": 2}])", "type(content='click(1, 2)')", "(nan, inf)",
        "{\"text\": \"click(1, 2)\"}", "(1, 2", "click(1, 2", "click(point='<point>1 2", "<point>1 2",
        "<points x1=\"1\" y1=\"2", "<points x1 y1>cat</points>", "click(start_box=[1, 2"}) {
    EXPECT_EQ(read(answer), "") << answer;
  }
}

TEST(Marks, AreNotFoundInOtherNumbers) {
  for (const char* answer :
       {"", "1, 2", "Pick from (1, 2).", "[1, 2, 3]", R"({"bbox_2d": ["a", "b"]})", "<|", "{{}"}) {
    EXPECT_THAT(on_a_screen(answer), ::testing::IsEmpty()) << answer;
  }
  EXPECT_THAT(on_a_screen("[1, 2]", vlm::MarkUnits::kNone), ::testing::IsEmpty());
}

TEST(Marks, AreDrawnOnACopy) {
  const cv::Mat black = cv::Mat::zeros(100, 200, CV_8UC3);
  const cv::Mat drawn = vlm::draw_marks(black, {{.box = {20, 10, 120, 70}}, {.box = {160, 50, 160, 50}}});
  const cv::Vec3b magenta(255, 0, 255);
  EXPECT_EQ(drawn.at<cv::Vec3b>(40, 120), magenta);
  EXPECT_EQ(drawn.at<cv::Vec3b>(50, 160), magenta);
  EXPECT_EQ(drawn.at<cv::Vec3b>(50, 80), cv::Vec3b());
  EXPECT_EQ(cv::norm(black), 0);
}

}  // namespace
}  // namespace polyrope::testing
