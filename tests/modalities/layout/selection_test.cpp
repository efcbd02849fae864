#include "polyrope/selection.h"

#include <opencv2/core.hpp>

#include "modalities/layout/samples.h"
#include "polyrope/patches.h"

namespace polyrope::testing {
namespace {

/// Tokens of 8 pixels, and a frame to a step.
const PictureSettings kSmallTokens{.patch = 4, .temporal_patch = 1, .image_pixels = {.min = 64}};

/// Two rows of three tokens, grey, with a dot of this level in the middle of some.
cv::Mat dotted(const std::vector<std::pair<int, uchar>>& dots) {
  cv::Mat1b pixels(16, 24, uchar{100});
  for (const auto& [token, level] : dots) pixels(token / 3 * 8 + 4, token % 3 * 8 + 4) = level;
  return pixels;
}

TEST(Selection, DropsWhatIsFlatWithinTheTolerance) {
  const cv::Mat pixels = dotted({{1, 109}, {2, 108}, {5, 0}});
  EXPECT_THAT(select_tokens(pixels, kSmallTokens), ElementsAre(1, 5));
  EXPECT_THAT(select_tokens(pixels, kSmallTokens, {.tolerance = 0}), ElementsAre(1, 2, 5));
  EXPECT_EQ(select_tokens(pixels, kSmallTokens, {.drop_flat = false}).size(), 6);
  EXPECT_THAT(select_tokens(dotted({}), kSmallTokens), ElementsAre(0));
}

TEST(Selection, SeesAnEdgeBetweenTwoTokens) {
  const cv::Mat pixels = dotted({});
  pixels.colRange(0, 8).setTo(0);
  EXPECT_THAT(select_tokens(pixels, kSmallTokens), ElementsAre(0, 1, 3, 4));
}

TEST(Selection, DropsWhatIsOutsideEveryElementButMereContainers) {
  const Layout page =
      parse_page(R"([[0, 0, 48, 32], {"box": [15, 0, 32, 16], "parent": 0}, [40, 20, 44, 24]])");
  EXPECT_THAT(select_tokens(dotted({}), kSmallTokens, {.drop_flat = false, .layout = &page}),
              ElementsAre(0, 1, 5));
}

TEST(Selection, FillsAShareWithTheBestFirst) {
  const cv::Mat pixels = dotted({{1, 120}, {3, 255}, {5, 150}});
  const Layout page = parse_page(R"({"width": 24, "height": 16, "elements": [[8, 0, 24, 16]]})");
  EXPECT_THAT(select_tokens(pixels, kSmallTokens, {.keep = 0.3}), ElementsAre(3, 5));
  EXPECT_THAT(select_tokens(pixels, kSmallTokens, {.keep = 0.1, .layout = &page}), ElementsAre(5));
  EXPECT_THAT(select_tokens(pixels, kSmallTokens, {.keep = 0.5, .layout = &page}), ElementsAre(1, 3, 5));
  EXPECT_EQ(select_tokens(pixels, kSmallTokens, {.keep = 1}).size(), 6);
  for (const double share : {0.0, 50.0, std::nan("")}) {
    EXPECT_THAT([&] { select_tokens(pixels, kSmallTokens, {.keep = share}); }, Refuses("keep is"));
  }
}

TEST(Selection, DropsRepeatsButSeesASlowFadeAndWhatHasGone) {
  const std::vector<cv::Mat> frames{dotted({{0, 0}, {4, 200}}), dotted({{0, 0}, {4, 205}}),
                                    dotted({{0, 0}, {4, 210}}), dotted({{4, 210}})};
  EXPECT_THAT(select_tokens(frames, kSmallTokens), ElementsAre(0, 4, 12 + 4, 18));
  EXPECT_EQ(select_tokens(frames, kSmallTokens, {.drop_repeats = false}).size(), 7);
}

TEST(Selection, HalvesAFullHdScreenshotAndKeepsSomeOfEveryText) {
  const PictureSettings settings = Convention::load("qwen3-vl").pictures;
  const Layout page = read_layout(layout_sample("orders.json"));
  const std::vector<Index> kept =
      select_tokens(read_image(layout_sample("orders.png")), settings, {.layout = &page});
  EXPECT_LE(kept.size(), 34 * 60 / 2);
  for (const LayoutElement& element : page.elements) {
    const auto touches = [&](Index token) {
      const Index row = token / 60, column = token % 60;
      return !(element.box &
               Box{32.0 * column, row * 1080.0 / 34, 32.0 * (column + 1), (row + 1) * 1080.0 / 34})
                  .empty();
    };
    EXPECT_TRUE(element.text.empty() || std::any_of(kept.begin(), kept.end(), touches)) << element.text;
  }
}

}  // namespace
}  // namespace polyrope::testing
