#include "polyrope/tiles.h"

#include "modalities/image/images.h"
#include "polyrope/patches.h"
#include "support/refusal.h"

namespace polyrope::testing {
namespace {

const Convention kSmallTiles{
    .pictures = {.sizing = Sizing::kTiles, .patch = 4, .temporal_patch = 1, .tile = 16, .longest_side = 48}};

TEST(TileCounts, AreThoseOfTheProcessor) {
  const PictureSettings smolvlm = Convention::load("smolvlm").pictures;
  EXPECT_EQ(tile_counts({640, 480}, smolvlm), cv::Size(4, 3));
  EXPECT_EQ(tile_counts({1080, 1920}, smolvlm), cv::Size(3, 4));
  EXPECT_EQ(tile_counts({5000, 2}, smolvlm), cv::Size(4, 1));
}

TEST(TileCounts, FallUntilTheTilesAndTheOverviewFitThePixelLimit) {
  EXPECT_EQ(tile_counts({90, 50}, kSmallTiles.pictures, 7 * 256), cv::Size(3, 2));
  EXPECT_EQ(tile_counts({90, 50}, kSmallTiles.pictures, 7 * 256 - 1), cv::Size(2, 2));
  EXPECT_EQ(tile_counts({90, 50}, kSmallTiles.pictures, 1), cv::Size());
}

TEST(Patches, OfATiledImageHoldEachTileAndThenTheOverview) {
  const cv::Mat image = noise({48, 32});
  const Patches patches = to_patches(image, kSmallTiles);
  EXPECT_EQ(patches.tiles, cv::Size(3, 2));
  EXPECT_EQ(patches.size, cv::Size(16, 16));
  ASSERT_EQ(patches.grid, (Grid{.rows = 14, .columns = 2}));
  for (int tile = 0; tile < 7; ++tile) {
    const cv::Mat pixels = tile < 6 ? image({tile % 3 * 16, tile / 3 * 16, 16, 16})
                                    : resample(image, {16, 16}, Filter::kLanczos);
    EXPECT_TRUE(patches.values.middleRows(tile * 16, 16) ==
                cut_patches({&pixels, 1}, kSmallTiles.pictures).values)
        << tile;
  }
}

TEST(Patches, OfATileThatIsNoMultipleOfThePatchLeaveOutItsLastPixels) {
  const PictureSettings smolvlm_2b{
      .sizing = Sizing::kTiles, .merge = 3, .temporal_patch = 1, .tile = 384, .longest_side = 1536};
  const cv::Mat tile = noise({384, 384}), whole_patches = tile({0, 0, 378, 378});
  const Patches patches = cut_patches({&tile, 1}, smolvlm_2b);
  ASSERT_EQ(patches.grid, (Grid{.rows = 9, .columns = 9}));
  EXPECT_TRUE(patches.values == cut_patches({&whole_patches, 1}, smolvlm_2b).values);
}

TEST(Patches, OfATiledModelsVideoHoldOneTileAFrame) {
  const std::vector frames{noise({48, 32}, CV_8UC3, 1), noise({48, 32}, CV_8UC3, 2)};
  const Patches patches = to_patches(frames, kSmallTiles);
  ASSERT_EQ(patches.grid, (Grid{.rows = 2, .columns = 2, .steps = 2}));
  EXPECT_TRUE(patches.values.bottomRows(16) == to_patches(frames[1], kSmallTiles).values.bottomRows(16));
}

TEST(Tiles, AndSizingByAreaRefuseEachOthersModels) {
  EXPECT_THAT([] { cut_tiles(noise({4, 3}), {}); }, Refuses("does not cut images into tiles"));
  EXPECT_THAT([] { image_size({4, 3}, kSmallTiles.pictures); }, Refuses("cuts an image into tiles"));
}

}  // namespace
}  // namespace polyrope::testing
