#include <opencv2/core.hpp>

#include "modalities/layout/samples.h"
#include "polyrope/image.h"
#include "polyrope/overlay.h"

namespace polyrope::testing {
namespace {

TEST(Transform, GoesFromADocumentToTokensAndBack) {
  const Transform to_tokens = Transform::scroll({100, 400})
                                  .then(Transform::resize({400, 300}, {800, 600}))
                                  .then(Transform::to_grid({800, 600}, {.rows = 6, .columns = 20}));
  EXPECT_THAT(to_tokens(Box{120, 450, 500, 550}), IsBox({1, 1, 20, 3}));
  EXPECT_THAT(to_tokens.inverse()(Box{1, 1, 20, 3}), IsBox({120, 450, 500, 550}));
  EXPECT_THAT([] { Transform::resize({0, 1}, {1, 1}); }, Refuses("positive"));
  EXPECT_THAT([] { Transform::upright(9, {1, 1}); }, Refuses("orientation is 9"));
}

TEST(Transform, FollowsAnOcrBoxThroughEveryExifOrientation) {
  const ScratchFolder folder;
  cv::Mat3b stored(32, 64, cv::Vec3b(0, 0, 0));
  stored(cv::Rect(8, 16, 16, 8)).setTo(cv::Scalar::all(255));
  write_image(folder / "plain.jpg", stored);
  const std::string table = "level\tleft\ttop\twidth\theight\ttext\n1\t0\t0\t64\t32\t\n5\t8\t16\t16\t8\tword";

  for (char orientation = 1; orientation <= 8; ++orientation) {
    std::string exif(
        "\xFF\xE1\0\x22"
        "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0?\0\0\0\0\0\0",
        36);
    exif[exif.find('?')] = orientation;
    const auto photo = folder.write("photo.jpg", contents_of(folder / "plain.jpg").insert(2, exif));
    const Layout page = parse_page(table, {.picture = photo});
    const Box box = page.elements.at(0).box;
    const cv::Rect pixels(cv::Point(box.left, box.top), cv::Point(box.right, box.bottom));
    EXPECT_EQ(pixels.area(), 16 * 8);
    EXPECT_GT(cv::mean(read_image(photo)(pixels))[0], 250) << +orientation;
    EXPECT_THAT(page.from_file.inverse()(box), IsBox({8, 16, 24, 24}));
    EXPECT_EQ(parse_page(table, {.size = page.size, .picture = photo}).elements, page.elements);
    EXPECT_EQ(parse_page(table, {.orientation = orientation}).elements, page.elements);
  }
}

TEST(Overlay, OutlinesElementsAndDimsDroppedTokens) {
  const Layout page = parse_page(
      R"({"width": 40, "height": 20, "elements": [{"box": [4, 4, 12, 12], "interactive": true}]})");
  const cv::Mat3b white(40, 80, cv::Vec3b::all(255));
  const cv::Mat3b drawn = draw_layout(white, page, {.grid = Grid{1, 2}, .kept = std::vector<Index>{0}});
  EXPECT_EQ(drawn(8, 16), cv::Vec3b(255, 0, 255));
  EXPECT_EQ(drawn(16, 16), cv::Vec3b::all(255));
  EXPECT_EQ(drawn(16, 60), cv::Vec3b::all(153));
  EXPECT_EQ(white(8, 16), cv::Vec3b::all(255));
}

}  // namespace
}  // namespace polyrope::testing
