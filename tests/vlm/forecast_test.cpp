#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

TEST(Forecast, CountsWhatIsNotCachedAndGivesATimeOnlyForLongWork) {
  const vlm::Model model = tiny_model("qwen2_vl");
  vlm::Session session(model);
  vlm::Prompt prompt(model.convention());
  prompt.add_tokens(Ids(5, 1));
  prompt.add_image(2, cv::Mat::zeros(2 * 8, 3 * 8, CV_8UC3));
  EXPECT_THAT(session.forecast(prompt), ::testing::FieldsAre(11, 6, std::nullopt));

  session.read(prompt);
  prompt.add_tokens(Ids(3000, 1));
  const vlm::Forecast first = session.forecast(prompt);
  EXPECT_THAT(first, ::testing::FieldsAre(3000, 0, ::testing::Optional(::testing::Gt(0))));

  // The speeds are measured once, so this compares counts of operations and not timings.
  prompt.add_tokens(Ids(3000, 1));
  EXPECT_THAT(*session.forecast(prompt).seconds / *first.seconds,
              ::testing::AllOf(::testing::Gt(2), ::testing::Lt(4)));
  EXPECT_EQ(session.cache().tokens(), 11);
}

}  // namespace
}  // namespace polyrope::testing
