#include "polyrope/patches.h"

#include "modalities/image/images.h"
#include "support/refusal.h"

namespace polyrope::testing {
namespace {

const PictureSettings kQwen2;
const PictureSettings kQwen3{.patch = 16,
                             .image_pixels = {65536, 16777216},
                             .video_pixels = {4096, 25165824},
                             .video_pixels_total = true};

TEST(ImageSize, IsThatOfTheModelsProcessors) {
  const PictureSettings capped{.image_pixels = {.max = 1003520}};
  EXPECT_EQ(image_size({1440, 900}, kQwen2), cv::Size(1428, 896));
  EXPECT_EQ(image_size({1920, 1080}, kQwen2), cv::Size(1932, 1092));
  EXPECT_EQ(image_size({1920, 1080}, capped), cv::Size(1316, 728));
  EXPECT_EQ(image_size({98, 70}, kQwen2), cv::Size(112, 56));
  EXPECT_EQ(image_size({1000, 10}, kQwen2), cv::Size(560, 28));
  EXPECT_EQ(image_size({1280, 720}, kQwen3), cv::Size(1280, 704));
  EXPECT_EQ(image_size({100, 100}, kQwen3), cv::Size(256, 256));
}

// The expected sizes are those of each family's smart_resize() in transformers 5.27.
TEST(ImageSize, OfAThinCropFollowsEachFamilysOwnRule) {
  const PictureSettings glm = Convention::load("glm-ocr").pictures;
  const PictureSettings paddle = Convention::load("paddleocr-vl").pictures;
  const std::array<cv::Size, 5> cases[] = {
      // The crop, then Qwen2-VL, GLM-OCR, PaddleOCR-VL, and four frames for Qwen3-VL.
      {{{500, 10}, {420, 28}, {1400, 28}, {2716, 56}, {1600, 32}}},
      {{{13, 300}, {28, 280}, {28, 644}, {84, 1848}, {32, 736}}},
      {{{20, 9}, {84, 56}, {140, 56}, {588, 280}, {64, 32}}},
      {{{700, 27}, {700, 28}, {728, 28}, {1960, 84}, {832, 32}}},
  };
  for (const auto& sizes : cases) {
    EXPECT_EQ(image_size(sizes[0], kQwen2), sizes[1]);
    EXPECT_EQ(image_size(sizes[0], glm), sizes[2]);
    EXPECT_EQ(image_size(sizes[0], paddle), sizes[3]);
    EXPECT_EQ(frame_size(sizes[0], 4, kQwen3), sizes[4]);
  }
}

TEST(FrameSize, BoundsEachFrameOrAllTogether) {
  EXPECT_EQ(frame_size({1920, 1080}, 120, kQwen2), cv::Size(1932, 1092));
  EXPECT_EQ(frame_size({1920, 1080}, 120, kQwen3), cv::Size(608, 320));
  EXPECT_EQ(frame_size({1920, 1080}, 13, kQwen3), cv::Size(1760, 992));  // the repeated last frame counts
}

TEST(Patches, GoInMergeOrder) {
  cv::Mat_<uchar> image(56, 56);
  image.forEach([](uchar& level, const int* at) { level = at[0] / 14 * 10 + at[1] / 14; });  // row, column
  const Convention raw_levels{.pictures = {.mean = {0, 0, 0}, .std = {1 / 255.0, 1 / 255.0, 1 / 255.0}}};
  const Eigen::VectorXf first_values = to_patches(image, raw_levels).values.col(0);
  EXPECT_THAT(std::vector(first_values.begin(), first_values.end()),
              ::testing::ElementsAre(0, 1, 10, 11, 2, 3, 12, 13, 20, 21, 30, 31, 22, 23, 32, 33));
}

TEST(Patches, HoldEveryPixelNormalisedAndRepeatTheLastFrame) {
  const std::vector frames{noise({84, 56}, CV_8UC3, 1), noise({84, 56}, CV_8UC3, 2),
                           noise({84, 56}, CV_8UC3, 3)};
  const Patches patches = to_patches(frames, Convention{});
  ASSERT_EQ(patches.grid, (Grid{.rows = 2, .columns = 3, .steps = 2}));
  ASSERT_EQ(patches.values.rows(), 48);
  ASSERT_EQ(patches.values.cols(), 1176);

  double worst = 0;
  for (int time = 0; time < 4; ++time) {
    for (int pixel = 0; pixel < 56 * 84; ++pixel) {
      const int y = pixel / 84, x = pixel % 84;
      const int patch = time / 2 * 24 + y / 28 * 12 + x / 28 * 4 + y / 14 % 2 * 2 + x / 14 % 2;
      for (int colour = 0; colour < 3; ++colour) {
        const double level = frames[std::min(time, 2)].at<cv::Vec3b>(y, x)[2 - colour];
        const double got = patches.values(patch, colour * 392 + time % 2 * 196 + y % 14 * 14 + x % 14);
        worst =
            std::max(worst, std::abs(got - (level - 255 * kQwen2.mean[colour]) / (255 * kQwen2.std[colour])));
      }
    }
  }
  EXPECT_LT(worst, 2e-7);
}

TEST(Patches, OfAnImageAreThoseOfItsResampledPixelsTwice) {
  const cv::Mat image = noise({98, 70}, CV_8UC4);
  const Patches patches = to_patches(image, Convention{});
  EXPECT_EQ(patches.size, cv::Size(112, 56));
  EXPECT_EQ(patches.grid, (Grid{.rows = 2, .columns = 4}));
  EXPECT_TRUE(patches.values == cut_patches(std::vector(2, resample(image, {112, 56})), kQwen2).values);
}

TEST(Patches, RefuseWhatTheModelCannotTake) {
  const std::vector uneven{noise({28, 28}), noise({56, 28})};
  EXPECT_THAT([] { image_size({2010, 10}, kQwen2); }, Refuses("ratio is 200"));
  EXPECT_THAT([] { image_size({28, 28}, {.sizing = Sizing::kUnknown}); }, Refuses("give their grids"));
  EXPECT_THAT([] { grid_of({30, 28}, kQwen2); }, Refuses("multiples of 28"));
  EXPECT_THAT([&] { to_patches(uneven, Convention{}); }, Refuses("frame 1 is 56x28"));
  EXPECT_THAT([] { cut_patches({}, kQwen2); }, Refuses("at least one frame"));
}

}  // namespace
}  // namespace polyrope::testing
