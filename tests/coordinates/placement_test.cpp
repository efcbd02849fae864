#include <cmath>

#include "coordinates/prompts.h"
#include "polyrope/tower.h"

namespace polyrope::testing {
namespace {

using ::testing::ElementsAre;

TEST(Images, TakeRowsAndColumnsFromTheCursorWhateverTheVideoRate) {
  Convention convention = Convention::load("qwen2.5-vl");
  for (const double rate : {1, 2, 25}) {
    convention.placement.video.rate = rate;
    const Sequence prompt = image_prompt(convention);
    EXPECT_EQ(along(prompt, 0), Values({0, 1, 2, 2, 2, 2, 2, 2, 5, 6}));
    EXPECT_EQ(along(prompt, 1), Values({0, 1, 2, 2, 2, 3, 3, 3, 5, 6}));
    EXPECT_EQ(along(prompt, 2), Values({0, 1, 2, 3, 4, 2, 3, 4, 5, 6}));
    EXPECT_EQ(prompt.cursor(), 7);
  }
}

TEST(Images, StayApartWhenTheyAreNeighbours) {
  const Sequence two = sequence_of("qwen2-vl", {image({2, 3}), image({3, 2})});
  EXPECT_EQ(along(two, 0), Values({0, 0, 0, 0, 0, 0, 3, 3, 3, 3, 3, 3}));
  EXPECT_EQ(two.cursor(), 6);
  EXPECT_EQ(sequence_of("qwen2-vl", {image({2, 3}), image({2, 3})}).tokens(), 12);
  EXPECT_EQ(sequence_of("qwen2-vl", {video({2, 3, 1}, 1)}).tokens(), 6);
  EXPECT_THAT([] { sequence_of("qwen2-vl", {image({2, 3, 2})}); }, Refuses("frames go in a video"));
}

TEST(Images, CountAsTextOnOneAxis) {
  EXPECT_EQ(along(sequence_of("smolvlm", {text(1), image({2, 2}), video({1, 1, 2}, 1), audio(1)}), 0),
            Values({0, 1, 2, 3, 4, 5, 6, 7}));
}

TEST(Images, MayBeCentredOnThePositionsOfAsMuchText) {
  const Sequence prompt = sequence_of("rope-tv", {text(2), image({2, 3}), text(1)});
  EXPECT_EQ(along(prompt, 0), Values({0, 1, 4, 4, 4, 5, 5, 5, 8}));
  EXPECT_EQ(along(prompt, 1), Values({0, 1, 3.5, 4.5, 5.5, 3.5, 4.5, 5.5, 8}));
}

TEST(Images, FindTheirAxesByName) {
  Convention convention{.rotary = {.head_dim = 6, .sections = {{"x", 1}, {"y", 1}, {"order", 1}}}};
  EXPECT_THAT([&] { image_prompt(convention); }, Refuses("row_axis is \"h\""));
  convention.placement = {.row_axis = "y", .column_axis = "x"};
  EXPECT_EQ(image_prompt(convention).coordinates(), image_prompt().coordinates().rowwise().reverse());
}

TEST(Videos, RoundTimeDownLastAndInF32) {
  const auto times = [](Index steps, double seconds) {
    return along(sequence_of("qwen2.5-vl", {video({1, 1, steps}, seconds)}), 0);
  };
  EXPECT_EQ(times(4, 0.5), Values({0, 1, 2, 3}));
  EXPECT_EQ(times(4, 0.75), Values({0, 1, 3, 4}));
  EXPECT_EQ(times(3, 2), Values({0, 4, 8}));
  EXPECT_EQ(times(6, 0.7F).back(), 7);
  EXPECT_EQ(along(sequence_of("qwen2.5-vl", {video_at({1, 1, 3}, {10, 12, 14})}), 0), times(3, 2));
  EXPECT_EQ(along(sequence_of("qwen2.5-vl", {video_at({1, 1, 3}, {1, 1.75, 9})}), 0), Values({0, 1, 16}));
}

TEST(Videos, AreFollowedByTextPastTheirLastTime) {
  EXPECT_EQ(along(sequence_of("qwen2-vl", {text(1), video({1, 2, 4}, 1), text(2)}), 0),
            Values({0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 6}));
  EXPECT_EQ(along(sequence_of("qwen3-omni", {text(1), video({1, 1, 4}, 0.5), text(2)}), 0),
            Values({0, 1, 7.5, 14, 20.5, 21.5, 22.5}));
}

TEST(Videos, MayPlaceEachStepAsAnImage) {
  expect_same(sequence_of("qwen3-vl", {video({1, 3, 2}, 1)}),
              sequence_of("qwen3-vl", {image({1, 3}), image({1, 3})}));
}

TEST(Videos, NeedTheirTimingAndAnAxisForIt) {
  for (const Segment& clip : {video({1, 1, 2}, 0), video({1, 1, 2}, NAN), video_at({1, 1, 2}, {})}) {
    EXPECT_THAT([&] { sequence_of("qwen2-vl", {clip}); }, Refuses("timing"));
  }
  EXPECT_THAT([] { sequence_of("qwen2.5-vl", {video_at({1, 1, 2}, {1})}); }, Refuses("one a step"));
  EXPECT_THAT([] { sequence_of("qwen2.5-vl", {video_at({1, 1, 2}, {1, 0})}); }, Refuses("never fall"));
  const Convention flat{.rotary = {.sections = {{"h", 32}, {"w", 32}}}};
  EXPECT_THAT([&] { sequence_of(flat, {video({2, 2, 2}, 1)}); }, Refuses("no axis for time"));
}

TEST(Videos, ShareATimeLineWithTheirAudio) {
  const Segment clip = video({1, 1, 2}, 1, 3);
  EXPECT_EQ(along(sequence_of("qwen2.5-omni", {text(1), clip, text(1)}), 0), Values({0, 1, 26, 1, 2, 3, 4}));
  EXPECT_EQ(along(sequence_of("qwen3-omni", {text(2), clip, text(1)}), 0),
            Values({0, 1, 2, 2, 3, 4, 15, 16}));
  EXPECT_THAT(audio_slots(Convention::load("qwen2.5-omni"), clip), ElementsAre(2, 3, 4));
  EXPECT_THAT(audio_slots(Convention::load("qwen3-omni"), clip), ElementsAre(1, 2, 3));
  EXPECT_THAT([&] { sequence_of("qwen2.5-vl", {clip}); }, Refuses("no rule for audio"));
}

TEST(Boxes, TakeThePatchesUnderThemAndKeepTheirOrder) {
  Sequence prompt = sequence_of("qwen2.5-vl", {text(3)});
  const Anchor screen{{4, 8}, prompt.cursor()};
  prompt.add(image(screen.grid));
  const Span span = prompt.add(boxes({{0.5, 0.25, 1, 0.5, 2}, {1, 1, 1, 1}}, screen));
  const Coordinates expected{{11, 4, 8}, {12, 4, 10}, {13, 6, 10}};
  EXPECT_EQ(prompt.coordinates().bottomRows(span.size()), expected);
  EXPECT_EQ(prompt.cursor(), 14);
}

TEST(Boxes, OnTheirOwnFillTheLayoutAxesPageAfterPage) {
  const Segment page =
      boxes({{.left = 0.25, .top = 0.5, .right = 0.75, .bottom = 0.75, .tokens = 2, .depth = 3}});
  const Sequence document = sequence_of("layout", {page, page});
  EXPECT_THAT(document.convention().axes(), ElementsAre("t", "x", "y", "width", "height", "depth"));
  const Coordinates first{{0, 50, 62.5, 50, 25, 3}, {1, 50, 62.5, 50, 25, 3}};
  EXPECT_EQ(document.coordinates().topRows(2), first);
  EXPECT_EQ(document.coordinates().bottomRows(2), (first.array() + 63.5).matrix());
}

TEST(Boxes, OutsideThePageOrOnOneAxisAreRefused) {
  EXPECT_THAT([] { sequence_of("layout", {boxes({{0, 0, 1, 1}, {10, 10, 90, 20}})}); },
              Refuses("box 1 is [10, 10"));
  EXPECT_THAT([] { sequence_of("llama", {boxes({{0, 0, 1, 1}})}); }, Refuses("row_axis"));
}

TEST(KeptTokens, AndAllThatFollowsKeepTheirCoordinates) {
  const Sequence prompt =
      sequence_of("qwen2-vl", {text(1), keep(video({2, 2, 2}, 1), {0, 1, 2, 7}), text(1), image({1, 1})});
  const Coordinates expected{{0, 0, 0}, {1, 1, 1}, {1, 1, 2}, {1, 2, 1}, {2, 2, 2}, {3, 3, 3}, {4, 4, 4}};
  EXPECT_EQ(prompt.coordinates(), expected);
  EXPECT_EQ(along(sequence_of("qwen3-vl", {keep(image({2, 3}), {}), keep(text(3), {1}), text(1)}), 0),
            Values({4, 6}));
  for (const std::vector<Index>& kept : {std::vector<Index>{1, 1}, {6}, {-1}}) {
    EXPECT_THAT([&] { sequence_of("qwen3-vl", {keep(image({2, 3}), kept)}); }, Refuses("kept token"));
  }
}

TEST(PlacedTokens, GoWhereTheCallerSays) {
  const Coordinates own{{0.5, -2, 9}};
  EXPECT_EQ(sequence_of("qwen2-vl", {text(2), placed(own)}).coordinates().row(2), own);
  EXPECT_EQ(sequence_of("qwen2-vl", {placed(own)}).cursor(), 10);
  EXPECT_EQ(sequence_of("qwen2-vl", {text(20), placed(own)}).cursor(), 20);
  EXPECT_EQ(sequence_of("qwen2-vl", {placed(own, 1.5)}).cursor(), 1.5);
}

TEST(VisionEncoders, ListPatchesTokenByTokenAndRepeatThemForEachStep) {
  const Convention encoder = Convention::load("qwen2.5-vl", {.tower = Tower::kVision});
  const Coordinates step{{0, 0}, {0, 1}, {1, 0}, {1, 1}, {0, 2}, {0, 3}, {1, 2}, {1, 3}};
  EXPECT_EQ(patch_coordinates(encoder, {1, 2}), step);
  EXPECT_EQ(patch_coordinates(encoder, {1, 2, 3}), step.replicate(3, 1));
  EXPECT_EQ(patch_coordinates(encoder, {3, 2}).row(21), Eigen::RowVector2d(4, 3));
  EXPECT_THAT([] { patch_coordinates(Convention::load("qwen2.5-vl"), {1, 2}); }, Refuses("Tower::kVision"));
}

TEST(VisionEncoders, HaveSmallerWindowsAtTheEdges) {
  const Windows windows = tower_windows(Convention::load("qwen2.5-vl").pictures, {5, 6});
  EXPECT_THAT(windows.boundaries, ElementsAre(0, 64, 96, 112, 120));
  EXPECT_THAT(windows.order, ElementsAre(0, 1, 2, 3, 6, 7, 8, 9, 12, 13, 14, 15, 18, 19, 20, 21, 4, 5, 10, 11,
                                         16, 17, 22, 23, 24, 25, 26, 27, 28, 29));
  EXPECT_THAT(tower_windows(Convention::load("qwen2-vl").pictures, {5, 6, 2}).boundaries,
              ElementsAre(0, 120, 240));
}

}  // namespace
}  // namespace polyrope::testing
