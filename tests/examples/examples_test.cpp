#include <gmock/gmock.h>

#include "support/program.h"

namespace polyrope::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

std::string output_of(const std::vector<std::string>& words) {
  const Outcome outcome = run_program(words);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

double number_after(const std::string& label, const std::string& text) {
  return std::stod(text.substr(text.find(label)).substr(label.size()));
}

TEST(Examples, TextOnlyIsTheSameFarAway) {
  EXPECT_LT(number_after("at most", output_of({POLYROPE_EXAMPLES "/text_only"})), 1e-5);
}

TEST(Examples, ImageAndTextPlacesThePhoto) {
  EXPECT_EQ(output_of({POLYROPE_EXAMPLES "/image_and_text", POLYROPE_PHOTO}),
            "704 patches make 11 x 16 tokens\n"
            "the last of them is at (t h w) =  5 15 20\n"
            "the output has 188 tokens, and the next position is 28\n");
}

TEST(Examples, CustomSplitRotatesTheColumnPairsAlone) {
  // cos a - sin a and cos a + sin a, for a = 100^(-2/6) and 100^(-5/6).
  EXPECT_THAT(
      output_of({POLYROPE_EXAMPLES "/custom_split"}),
      ::testing::AllOf(HasSubstr("\n1 1 1 1 0.76 1.2 1 1 1 1 0.98 1 1 1 1 1\n"), HasSubstr("ones again")));
}

TEST(Examples, DecodingCarriesOnFromTheCursor) {
  EXPECT_EQ(output_of({POLYROPE_EXAMPLES "/decode_after_image"}),
            "slot 67 is at 17 17 17\nslot 68 is at 18 18 18\nslot 69 is at 19 19 19\n");
}

TEST(Examples, AStreamStaysBounded) {
  const std::string output = output_of({POLYROPE_EXAMPLES "/streaming_video"});
  // 4 text tokens, and 8 frames of 24 tokens and 6 positions each.
  const double early = number_after("100 frames: 196 tokens, next position 52,", output);
  EXPECT_LT(number_after("300 frames: 196 tokens, next position 52,", output), 1.5 * early);
}

TEST(Examples, GuiScreenshotFindsTheButtonAroundAText) {
  const std::string page = POLYROPE_TEST_DATA "/layout/scrolled-emulated";
  // The button's middle is (175, 435) in a page that is scrolled by (100, 400), at a pixel ratio of 2.
  EXPECT_THAT(output_of({POLYROPE_EXAMPLES "/gui_screenshot", page + ".png", page + ".json", "Save"}),
              HasSubstr("click the button at [150, 70] in the screenshot, or [175, 435] in the file"));
}

TEST(Examples, OcrPagePlacesWordsByTheirBoxes) {
  // The last word is [200, 158, 288, 181] on a page of 520 x 220.
  EXPECT_THAT(output_of({POLYROPE_EXAMPLES "/ocr_page", POLYROPE_TEST_DATA "/layout/letter.hocr"}),
              HasSubstr("<paid> ends at (t x y width height depth) = 15 47 77 17 10  0\n"));
}

TEST(Demo, AttendsToTheAnswerUnlessHAndWAreSwapped) {
  const ScratchFolder folder;
  const std::filesystem::path map = folder / (kTerminalCodes + ".png");
  const std::string output = output_of({POLYROPE_DEMO, "--out", map});
  expect_spelled_out({.out = output});
  // The red circle is in row 1, column 2, with the blue triangle below it and the green cross to its right.
  EXPECT_THAT(output, ContainsRegex("As trained +blue triangle +[0-9]+% +row 2, column 2 "));
  EXPECT_THAT(output, ContainsRegex("swapped +green cross +[0-9]+% +row 1, column 3 "));
  EXPECT_THAT(contents_of(map), ::testing::StartsWith("\x89PNG"));
}

TEST(Demo, TakesAnotherQuestionAndScene) {
  const ScratchFolder folder;
  const auto ask = [&](const std::string& question) {
    const std::string scene = POLYROPE_TEST_DATA "/../../examples/scenes/held_out/3x3.png";
    return run_program({POLYROPE_DEMO, scene, "--ask", question, "--out", folder / "map.png"});
  };
  EXPECT_THAT(ask("What is below the blue square?").out, ContainsRegex("As trained +red circle "));
  expect_spelled_out(ask(kTerminalCodes));
  EXPECT_THAT(ask("").err, HasSubstr("--ask has 0 bytes"));
}

TEST(Demo, APromptOrAPlaceAloneChoosesThePhoto) {
  const ScratchFolder folder;
  for (const char* flag : {"--prompt=Where?", "--at=0.4,0.5"}) {
    EXPECT_THAT(output_of({POLYROPE_DEMO, flag, "--out", folder / "map.png"}),
                HasSubstr("seeded, not trained"));
    EXPECT_THAT(run_program({POLYROPE_DEMO, flag, "--ask", "What?"}).err, HasSubstr("excludes"));
  }
}

TEST(Demo, AgreesWithThePlainComputationAndWritesAnImage) {
  const ScratchFolder folder;
  const std::filesystem::path map = folder / (kTerminalCodes + ".png");
  const std::string output = output_of({POLYROPE_DEMO, POLYROPE_PHOTO, "--out", map});
  expect_spelled_out({.out = output});
  EXPECT_LT(number_after("relative error", output), 1e-5);
  EXPECT_THAT(output, HasSubstr("seeded, not trained"));
  EXPECT_THAT(contents_of(map), ::testing::StartsWith("\x89PNG"));
}

TEST(Demo, RefusesAFileThatIsNoImage) {
  const ScratchFolder folder;
  const Outcome outcome = run_program(
      {POLYROPE_DEMO, folder.write(kTerminalCodes + "notes.png", "text"), "--out", folder / "map.png"});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("notes.png"));
  expect_spelled_out(outcome);
  EXPECT_FALSE(std::filesystem::exists(folder / "map.png"));
}

}  // namespace
}  // namespace polyrope::testing
