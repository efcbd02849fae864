#include "tools/polyrope/polyrope.h"

namespace polyrope::testing {
namespace {

const std::string kLayouts = POLYROPE_TEST_DATA "/layout/";
const std::string kTwoBoxes = R"([{"box": [0, 0, 1, 1]},
  {"box": [0.5, 0, 1, 0.5], "text": "Go\u001b", "role": "a", "parent": 0, "interactive": true}, [0, 0, 0, 0]])";

TEST(LayoutCommand, PrintsElementsThatItReadsBack) {
  const ScratchFolder folder;
  const Words command{"layout", folder.write("boxes.json", kTwoBoxes), "--size", "200x100"};
  const Json printed = json_from(command);
  EXPECT_EQ(printed, Json::parse(R"({"width": 200, "height": 100, "elements": [
    {"box": [0, 0, 200, 100], "text": "", "role": "", "parent": null, "depth": 0, "interactive": false,
     "id": "", "checked": null, "focused": false, "enabled": true, "click_point": null},
    {"box": [100, 0, 200, 50], "text": "Go\u001b", "role": "a", "parent": 0, "depth": 1, "interactive": true,
     "id": "", "checked": null, "focused": false, "enabled": true, "click_point": [150, 25]}],
    "dropped": {"hidden": 0, "empty": 1, "off_screen": 0}})"));
  EXPECT_EQ(json_from({"layout", folder.write("again", printed.dump())})["elements"], printed["elements"]);
  EXPECT_THAT(
      run_polyrope(command).out,
      ::testing::EndsWith("   100      0    200     50 *  a \"Go\\x1b\"\n"
                          "2 elements in 200x100 pixels; dropped 0 hidden, 1 empty and 0 off screen\n"));
}

TEST(LayoutCommand, PrintsStatesAndHitRegionsThatItReadsBack) {
  const ScratchFolder folder;
  const Json printed = json_from({"layout", kLayouts + "clicks-header.json"}),
             again = json_from({"layout", folder.write("again", printed.dump())});
  EXPECT_GT(printed["hit_regions"].size(), 20);
  EXPECT_EQ(again["hit_regions"], printed["hit_regions"]);
  EXPECT_EQ(again["elements"], printed["elements"]);
  EXPECT_THAT(run_polyrope({"layout", kLayouts + "sign_in.json"}).out,
              ::testing::ContainsRegex("checkbox \"Remember\" #[0-9]+ checked\n"));
}

TEST(LayoutCommand, PassesTheReadersWarningOnToPositions) {
  const ScratchFolder folder;
  const std::string file = folder.write("boxes.json", R"([{"box": [0, 0, 9, 9], "colour": "red"}])");
  EXPECT_THAT(run_polyrope({"positions", "--model", "layout", "layout:" + file}).err,
              ::testing::HasSubstr("colour"));
}

TEST(LayoutCommand, NeverDrawsOverTheImageThatItReads) {
  const ScratchFolder folder;
  const std::string original = contents_of(kLayouts + "letter.png");
  const std::string image = folder.write("a.png", original), alias = folder / "./a.png";
  expect_refusal({"layout", kLayouts + "letter.hocr", "--image", image, "--draw", alias}, "would replace");
  EXPECT_EQ(contents_of(image), original);
}

TEST(LayoutCommand, SelectsAndDrawsTokens) {
  const ScratchFolder folder;
  const Json tokens = json_from({"layout", kLayouts + "letter.hocr", "--image", kLayouts + "letter.png",
                                 "--keep", "0.25", "--draw", folder / "out.png"})["tokens"];
  EXPECT_EQ(tokens["rows"], 7);
  EXPECT_EQ(tokens["columns"], 16);
  EXPECT_EQ(tokens["kept"].size(), 28);
  EXPECT_THAT(contents_of(folder / "out.png"), ::testing::StartsWith("\x89PNG"));
}

TEST(LayoutCommand, RefusesAndWritesNothing) {
  const ScratchFolder folder;
  const Words letter{"layout", kLayouts + "letter.tsv"};
  expect_refusal({"layout", folder.write("boxes.json", kTwoBoxes)}, "boxes.json: the boxes are fractions");
  expect_refusal(letter + Words{"--size", "520"}, "WIDTHxHEIGHT");
  expect_refusal(letter + Words{"--draw", folder / "out.png"}, "--image");
  expect_refusal(letter + Words{"--image", kLayouts + "scrolled-display.png", "--draw", folder / "out.png"},
                 "another shape");
  expect_refusal(letter + Words{"--image", kLayouts + "letter.png", "--draw", folder / "out"},
                 "must end in .png");
  EXPECT_FALSE(std::filesystem::exists(folder / "out.png"));
  expect_refusal(letter + Words{"--image", kLayouts + "letter.png", "--model", "smolvlm"},
                 "such as --model qwen3-vl");
  expect_refusal({"positions", "--model", "smolvlm", "image:" + kLayouts + "letter.png"},
                 "image:ROWSxCOLUMNS");
}

TEST(LayoutSegment, IsAnchoredToTheLatestImageOrStandsAlone) {
  const ScratchFolder folder;
  const std::string segment = "layout:" + folder.write("boxes.json", kTwoBoxes).string() + "@200x100";
  const Json anchored =
      json_from({"positions", "--model", "qwen3-vl", "text:1", "image:3x5", "text:1", segment})["positions"];
  EXPECT_EQ(anchored[17], Json({7, 2, 3}));
  EXPECT_EQ(anchored[18], Json({8, 1, 4}));
  EXPECT_EQ(json_from({"positions", "--model", "layout", segment})["positions"],
            Json::parse("[[0, 50, 50, 100, 100, 0], [1, 75, 25, 50, 50, 1]]"));
}

}  // namespace
}  // namespace polyrope::testing
