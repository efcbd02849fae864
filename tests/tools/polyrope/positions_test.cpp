#include "tools/polyrope/polyrope.h"

namespace polyrope::testing {
namespace {

const Words kPositions{"positions", "--model", "qwen2.5-vl"};

TEST(Positions, PlacesTextImagesAndVideo) {
  EXPECT_EQ(json_from(kPositions + Words{"text:1", "image:1x2", "video:3x2x1@0.75", "audio:1"}),
            Json::parse(R"({
    "axes": ["t", "h", "w"],
    "positions": [[0,0,0], [1,1,1], [1,1,2], [3,3,3], [3,4,3], [4,3,3], [4,4,3], [6,3,3], [6,4,3], [7,7,7]],
    "next": 8})"));
}

TEST(Positions, SizesAFileAfterRotatingItUpright) {
  // 12x8 pixels rotated by 90 degrees, and enlarged to the model's least area: 3 rows of 2 tokens.
  const Json result = json_from(kPositions + Words{"image:" POLYROPE_TEST_DATA "/image/colour.jpg"});
  EXPECT_EQ(result["positions"].size(), 6);
  EXPECT_EQ(result["positions"].back(), Json({0, 2, 1}));
}

TEST(Positions, SamplesAndTimesAVideoFile) {
  // Four frames at 2 a second, enlarged to 2 rows of 3 tokens: two steps, a second or two positions apart.
  const Json result = json_from(kPositions + Words{"video:" POLYROPE_TEST_DATA "/vlm/frames"});
  EXPECT_EQ(result["positions"].size(), 12);
  EXPECT_EQ(result["positions"].back(), Json({2, 1, 2}));
}

TEST(Positions, PrintsForAPerson) {
  EXPECT_EQ(run_polyrope(kPositions + Words{"text:1", "image:1x2"}).out,
            "    slot         t         h         w\n"
            "       0         0         0         0   text:1\n"
            "       1         1         1         1   image:1x2\n"
            "       2         1         1         2\n"
            "3 tokens; the next position is 3\n");
}

TEST(Positions, RefusesBadSegments) {
  const std::pair<std::string, std::string> cases[] = {
      {"text:many", "'text:many' must be text:TOKENS"},
      {"video:2x2x2", "SECONDS_PER_STEP"},
      {"video:absent.mp4", "absent.mp4"},
      {"image:0x3", "0"},
      {"image:2000000000x2000000000", "limit"},
      {"text:99999999999999999999", "limit"},
      {"image:absent.png", "absent.png"},
  };
  for (const auto& [segment, cause] : cases) expect_refusal(kPositions + Words{"text:1", segment}, cause);
}

TEST(Positions, InterleavesAudioWithAVideo) {
  const Json placed = json_from({"positions", "--model", "qwen3-omni", "video:2x1x1@0.5,audio:2"});
  EXPECT_EQ(placed["positions"], Json::parse("[[0, 0, 0], [0, 0, 0], [1, 1, 1], [6.5, 0, 0]]"));
  EXPECT_EQ(placed["next"], 7.5);
  expect_refusal({"positions", "--model", "qwen2.5-vl", "video:2x1x1@0.5,audio:2"}, "no rule for audio");
}

}  // namespace
}  // namespace polyrope::testing
