#include "polyrope/set_of_marks.h"

#include <opencv2/core.hpp>

#include "modalities/layout/samples.h"

namespace polyrope::testing {
namespace {

Layout order_form() {
  return parse_page(R"({"width": 200, "height": 100, "elements": [
    {"box": [0, 0, 50, 10], "text": "Order\n4100"},
    {"box": [60, 0, 120, 10], "role": "button", "interactive": true},
    {"box": [60, 0, 80, 10], "text": "Save", "parent": 1},
    {"box": [85, 0, 120, 10], "text": "draft", "parent": 1},
    {"box": [30, 40, 80, 70], "text": "Save", "role": "link", "interactive": true},
    {"box": [30, 40, 80, 50], "text": "Save", "parent": 4},
    {"box": [0, 80, 50, 90], "text": "More", "role": "box", "interactive": true, "checked": true},
    {"box": [60, 80, 90, 90], "text": "More", "role": "link", "interactive": true}]})");
}

TEST(SetOfMarks, ListsTextOnceAndNumbersWhatTakesClicks) {
  EXPECT_EQ(describe_layout(order_form()),
            "Order 4100 | [1] button: Save draft\n[2] link: Save\n[3] box (checked): More | [4] link: More");
  EXPECT_EQ(describe_layout({}), "");
  EXPECT_EQ(describe_layout(parse_page(R"([{"box": [0, 0, 9, 9], "text": "Dear", "role": "word"},
                                           {"box": [12, 0, 20, 9], "text": "Sir", "role": "word"}])")),
            "Dear Sir");
  EXPECT_FALSE(describe_layout(read_layout(layout_sample("sign_in.json"))).contains("hunter"));
}

TEST(SetOfMarks, TakesAnAnswerBackToItsElement) {
  const std::vector<LabelledElement> elements = numbered_elements(order_form());
  const auto named = [&](std::string_view answer, bool by_number = true) {
    return element_named(elements, answer, by_number).value_or(LabelledElement{-1}).element;
  };
  const std::pair<const char*, Index> cases[] = {{" 2.", 4},
                                                 {"Not Save, nor 1, but [4]", 7},
                                                 {"Click SAVE DRAFT.", 1},
                                                 {"Step 1: save", 4},
                                                 {"It is number 3", 6},
                                                 {"More", -1},
                                                 {"Saved", -1},
                                                 {"1 or 2", -1},
                                                 {"[0]", -1},
                                                 {"[5]", -1},
                                                 {"[3] link: Save.", 4},
                                                 {"[3] to save", 6},
                                                 {"Click [3], not Save", 6},
                                                 {"[1] button: Details for Save", 1},
                                                 {"[4] link: More", 7},
                                                 {"99999999999999999999999", -1},
                                                 {"", -1}};
  for (const auto& [answer, element] : cases) EXPECT_EQ(named(answer), element) << answer;
  EXPECT_EQ(named("2", false), -1);
  EXPECT_EQ(named("[1] Save", false), 4);
}

TEST(SetOfMarks, KeepsTextThatANameMerelyContainsAndDisarmsAPagesOwnNumbers) {
  EXPECT_EQ(describe_layout(parse_page(R"({"width": 99, "height": 99, "elements": [
    {"box": [0, 0, 90, 90], "text": "Sales 2024"},
    {"box": [0, 0, 9, 9], "text": "Pears [1]", "parent": 0},
    {"box": [20, 0, 29, 9], "text": "20", "parent": 0}]})")),
            "Sales 2024\nPears (1) | 20");
}

TEST(SetOfMarks, MatchesWholeLabelsInAnyScriptAndCase) {
  const std::vector<LabelledElement> elements{
      {0, "Save"}, {1, "Save as..."}, {2, "Ändern"}, {3, "Нет"}, {4, "保存"}};
  const std::pair<const char*, Index> cases[] = {{"Save as...", 1}, {"ändern", 2},       {"НЕТ.", 3},
                                                 {"Нетрудно", -1},  {"点击保存按钮", 4}, {"\xFF", -1}};
  for (const auto& [answer, element] : cases)
    EXPECT_EQ(element_named(elements, answer).value_or(LabelledElement{-1}).element, element) << answer;
}

TEST(SetOfMarks, AreDrawnAroundElementsAtTheScreenshotsScale) {
  const cv::Mat3b black(200, 400, cv::Vec3b());
  const cv::Mat3b drawn = draw_numbers(black, order_form());
  EXPECT_EQ(drawn(120, 60), cv::Vec3b(0, 0, 220));
  EXPECT_EQ(cv::norm(drawn(cv::Rect(62, 82, 96, 56))), 0);    // its inside is not hidden
  EXPECT_GT(cv::sum(drawn(cv::Rect(40, 80, 20, 20)))[0], 0);  // the white numeral
  EXPECT_EQ(cv::norm(black), 0);
}

}  // namespace
}  // namespace polyrope::testing
