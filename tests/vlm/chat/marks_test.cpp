#include "polyrope/vlm/marks.h"

#include <gmock/gmock.h>

#include <opencv2/core.hpp>

namespace polyrope::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;

std::vector<vlm::Mark> on_a_screen(std::string_view answer,
                                   vlm::MarkUnits units = vlm::MarkUnits::kThousandths) {
  return vlm::find_marks(answer, units, {1920, 1080}, {1316, 728});
}

TEST(Marks, MapToTheOriginalPictureOnEachAxis) {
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
