#include <opencv2/imgcodecs.hpp>

#include "modalities/video/clips.h"
#include "polyrope/convention.h"
#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::Pointwise;

cv::Mat grey_frame(int level, cv::Size size = {84, 56}) { return {size, CV_8UC3, cv::Scalar::all(level)}; }

/// An uncompressed clip whose frame i is grey, at level i.
std::filesystem::path write_clip(const ScratchFolder& folder, int frames, int fps, cv::Size size = {84, 56}) {
  std::string bytes =
      cv::format("YUV4MPEG2 W%d H%d F%d:1 Cmono XCOLORRANGE=FULL\n", size.width, size.height, fps);
  for (int frame = 0; frame < frames; ++frame)
    bytes += "FRAME\n" + std::string(size.area(), static_cast<char>(frame));
  return folder.write("clip.y4m", bytes);
}

std::vector<Index> decoded_levels(const VideoClip& clip) {
  std::vector<Index> levels;
  clip.for_each_step([&](std::span<const cv::Mat> step) {
    for (const cv::Mat& frame : step) {
      EXPECT_EQ(frame.size(), clip.size());
      levels.push_back(frame.at<cv::Vec3b>(3, 5)[1]);
    }
  });
  return levels;
}

void expect_seconds(const VideoClip& clip, const std::vector<double>& seconds) {
  EXPECT_THAT(clip.step_seconds(), Pointwise(DoubleNear(1e-9), seconds));
}

TEST(VideoClip, SpreadsFramesFromTheFirstToTheLast) {
  const ScratchFolder folder;
  const VideoClip clip(write_clip(folder, 100, 30), {});
  EXPECT_THAT(clip.frames(), ElementsAre(0, 20, 40, 59, 79, 99));
  EXPECT_EQ(decoded_levels(clip), clip.frames());
  expect_seconds(clip, {10 / 30.0, 49.5 / 30, 89 / 30.0});
  EXPECT_DOUBLE_EQ(clip.seconds_per_step(), 2 * 100 / (6 * 30.0));
  EXPECT_EQ(clip.grid(), (Grid{.rows = 2, .columns = 3, .steps = 3}));
}

TEST(VideoClip, KeepsItsFileOpenAndLendsCopiesOfItsFrames) {
  const ScratchFolder folder;
  const VideoClip clip(write_clip(folder, 100, 30), {});
  std::filesystem::remove(folder / "clip.y4m");
  clip.for_each_step([](std::span<const cv::Mat> step) { cv::Mat(step[1]).setTo(255); });
  EXPECT_THAT(decoded_levels(clip), ElementsAre(0, 20, 40, 59, 79, 99));
}

TEST(VideoClip, KeepsTheCountWithinItsBoundsAndInWholeSteps) {
  const ScratchFolder folder;
  EXPECT_THAT(decoded_levels(VideoClip(write_clip(folder, 1, 10), {})), ElementsAre(0, 0));
  EXPECT_THAT(decoded_levels(VideoClip(write_clip(folder, 3, 10), {})), ElementsAre(0, 2));
  EXPECT_THAT(VideoClip(write_clip(folder, 10, 10), {}).frames(), ElementsAre(0, 3, 6, 9));
  EXPECT_EQ(VideoClip(write_clip(folder, 35, 10), {}).frames().size(), 6);
  EXPECT_EQ(VideoClip(folder / "clip.y4m", {}, {.fps = 1000}).frames().size(), 34);
  EXPECT_EQ(VideoClip(folder / "clip.y4m", {}, {.fps = 1000, .max_frames = 9}).frames().size(), 8);
}

TEST(VideoClip, TimesEachStepByItsOwnFramesNotByTheMergeSize) {
  const ScratchFolder folder;
  expect_seconds(VideoClip(write_clip(folder, 4, 2), {}), {0.25, 1.25});
  expect_seconds(VideoClip(folder / "clip.y4m", {.merge = 2, .temporal_patch = 4}), {0.75});
}

TEST(VideoClip, SamplesAnUnevenRateByTime) {
  const VideoClip clip(clip_file("uneven.gif"), {}, {.fps = 1.1});
  EXPECT_THAT(decoded_levels(clip), ElementsAre(0, 100, 200, 210, 220, 230));
  expect_seconds(clip, {0.5, 2.5, 4.5});
}

TEST(VideoClip, ShowsEverySlideForAsLongAsItStays) {
  const VideoClip clip(clip_file("slides.gif"), {});
  std::vector<Index> expected;  // one sample in 2 s, which is how long the briefest slide stays
  for (const Index samples : {10, 1, 2, 10, 7, 30})
    expected.insert(expected.end(), samples, expected.empty() ? 0 : expected.back() + 1);
  EXPECT_EQ(clip.frames(), expected);
  EXPECT_NEAR(clip.seconds_per_step(), 4, 1e-9);
  EXPECT_NEAR(clip.step_seconds().back(), 117, 1e-9);
  const PictureSettings tiled{.sizing = Sizing::kTiles, .temporal_patch = 1, .tile = 28, .longest_side = 28};
  EXPECT_EQ(VideoClip(clip_file("slides.gif"), tiled).frames(), expected);
}

TEST(VideoClip, SizesFramesByTheVideoLimitsAndTheBudget) {
  const ScratchFolder folder;
  const auto file = write_clip(folder, 4, 2, {224, 112});
  const PixelLimits quarter{.max = 112 * 56};
  EXPECT_EQ(VideoClip(file, {.image_pixels = quarter}).size(), cv::Size(224, 112));
  EXPECT_EQ(VideoClip(file, {.video_pixels = quarter}).size(), cv::Size(112, 56));
  EXPECT_EQ(VideoClip(file, {.video_pixels = quarter, .video_pixels_total = true}).size(), cv::Size(56, 28));
  EXPECT_EQ(VideoClip(file, {}, {.max_pixels = quarter.max}).size(), cv::Size(112, 56));
}

/// A folder of 1280x720 frames, all links to one image.
void link_frames(const ScratchFolder& folder, int frames) {
  cv::imwrite(folder / "0.png", grey_frame(0, {1280, 720}));
  for (int frame = 1; frame < frames; ++frame) {
    std::filesystem::create_symlink("0.png", folder / (std::to_string(frame) + ".png"));
  }
}

// The sizes are those of qwen-vl-utils 0.0.14.
TEST(VideoClip, SharesTheTotalTokenBudgetAmongItsFrames) {
  const ScratchFolder folder;
  link_frames(folder, 2000);
  const auto clip = [&](VideoOptions options) { return VideoClip(folder.path(), {}, options); };
  EXPECT_EQ(clip({.max_frames = 300}).size(), cv::Size(1008, 560));
  EXPECT_EQ(clip({.max_frames = 400}).size(), cv::Size(896, 504));
  EXPECT_EQ(clip({.folder_fps = 5}).grid().tokens(), 105'984);  // 400 s
  EXPECT_EQ(clip({.max_pixels = 1'000'000}).grid().tokens(), 105'984);
  EXPECT_EQ(clip({.max_frames = 2000}).size(), cv::Size(420, 224));
  EXPECT_EQ(clip({.total_tokens = 384 * 768}).size(), cv::Size(1008, 560));
  EXPECT_EQ(clip({.total_tokens = 24'576}).grid(), (Grid{.rows = 6, .columns = 10, .steps = 384}));
  EXPECT_THAT([&] { clip({.total_tokens = 100}); },
              Refuses("total_tokens is 100, but the video has 384 steps"));
}

// The frames are those of SmolVLMVideoProcessor.sample_frames in transformers 5.27.
TEST(VideoClip, SamplesForSmolVlmAsItsProcessorDoes) {
  const ScratchFolder folder;
  const PictureSettings smol{.sizing = Sizing::kTiles,
                             .patch = 4,
                             .temporal_patch = 1,
                             .tile = 16,
                             .longest_side = 64,
                             .video_fps = 1,
                             .video_max_frames = 6};
  const VideoClip brief(write_clip(folder, 45, 10), smol);
  EXPECT_THAT(decoded_levels(brief), ElementsAre(0, 14, 29, 44));
  EXPECT_EQ(brief.grid(), (Grid{.rows = 2, .columns = 2, .steps = 4}));
  EXPECT_THAT(VideoClip(write_clip(folder, 200, 10), smol).frames(), ElementsAre(10, 46, 82, 118, 154, 190));
  EXPECT_THAT(VideoClip(folder / "clip.y4m", smol, {.total_tokens = 15}).frames(), ElementsAre(10, 100, 190));
  EXPECT_THAT([&] { VideoClip(folder / "clip.y4m", smol, {.total_tokens = 3}); },
              Refuses("total_tokens is 3, but one frame has 4 tokens"));
  EXPECT_THAT(VideoClip(write_clip(folder, 3, 10), smol).frames(), ElementsAre(0));
  EXPECT_THAT(VideoClip(folder / "clip.y4m", smol, {.fps = 20}).frames(), ElementsAre(0, 1, 2));
}

TEST(VideoClip, TakesSmolVlmsRateFromTheCheckpoint) {
  const ScratchFolder folder;
  std::filesystem::copy(POLYROPE_TEST_DATA "/vlm/idefics3/config.json", folder.path());
  const auto file = write_clip(folder, 100, 10);
  const auto frames = [&] {
    return VideoClip(file, Convention::load(folder.path()).pictures).frames().size();
  };
  EXPECT_EQ(frames(), 10);
  folder.write("preprocessor_config.json", R"({"video_sampling": {"fps": 3, "max_frames": 40}})");
  EXPECT_EQ(frames(), 30);
  folder.write("video_preprocessor_config.json", R"({"fps": 2, "num_frames": 7})");
  EXPECT_EQ(frames(), 7);
}

TEST(VideoClip, ReadsAFolderInNumericOrder) {
  const ScratchFolder folder;
  for (int frame = 7; frame < 12; ++frame) {
    cv::imwrite(folder / ("shot" + std::to_string(frame) + (frame == 8 ? ".PNG" : ".png")),
                grey_frame(frame));
  }
  folder.write("Thumbs.db", "not a frame");
  folder.write("._shot7.png", "not a frame");
  const VideoClip all(folder.path(), {});
  EXPECT_THAT(decoded_levels(all), ElementsAre(7, 8, 9, 10, 11, 11));
  expect_seconds(all, {0.25, 1.25, 2});
  EXPECT_EQ(all.seconds_per_step(), 1);
  EXPECT_THAT(decoded_levels(VideoClip(folder.path(), {}, {.folder_fps = 10})), ElementsAre(7, 8, 10, 11));

  cv::imwrite(folder / "shot12.png", grey_frame(0, {56, 84}));
  EXPECT_THAT([&] { decoded_levels(VideoClip(folder.path(), {})); }, Refuses("frame 5 is 56x84"));
}

TEST(VideoClip, RefusesBadInput) {
  const ScratchFolder folder;
  EXPECT_THAT([&] { VideoClip(folder.path(), {}); }, Refuses("no images"));
  EXPECT_THAT([&] { VideoClip(folder / "absent.mp4", {}); }, Refuses("absent.mp4: there is no such"));
  EXPECT_THAT([&] { VideoClip(folder.write("words.mp4", "words"), {}); },
              Refuses("words.mp4: this is not a video"));
  EXPECT_THAT([&] { VideoClip(folder.path(), {}, {.fps = 0}); }, Refuses("fps is 0"));
  EXPECT_THAT([&] { VideoClip(folder.path(), {}, {.max_frames = 1}); }, Refuses("max_frames is 1"));
}

}  // namespace
}  // namespace polyrope::testing
