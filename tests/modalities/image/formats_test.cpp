#include <opencv2/imgcodecs.hpp>

#include "modalities/image/images.h"
#include "polyrope/image.h"
#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

/// What make_formats.py saved with real programs.
const std::filesystem::path kFormats = kPillowData / "formats";

/// Levels that converting to YCbCr or to fewer bits may cost. The scene's colours differ by 100 or more.
constexpr int kRounding = 3;

cv::Mat expected(const std::string& name) { return cv::imread(kFormats / (name + ".png")); }

void expect_shown(const std::string& name, const std::vector<std::string>& files, int tolerance = 0) {
  for (const std::string& file : files) {
    EXPECT_LE(difference(read_image(kFormats / file), expected(name)), tolerance) << file;
  }
}

void expect_refused(const std::string& file, const std::string& cause) {
  EXPECT_THAT([&] { read_images(kFormats / ("refused-" + file)); }, Refuses(cause)) << file;
}

/// The files for the EXIF orientations 2 to 8.
std::vector<std::string> each_orientation(const std::string& stem, const std::string& extension) {
  std::vector<std::string> files;
  for (char digit = '2'; digit <= '8'; ++digit) files.push_back((stem + digit).append(extension));
  return files;
}

TEST(Tiff, IsRightInEveryLayoutAndDepth) {
  expect_shown("scene", {"rgbx.tif", "planar-16.tif", "bits-12.tif", "bigtiff.tif", "palette.tif", "cmyk.tif",
                         "float-16.tif", "float-32.tif"});
  expect_shown("scene", each_orientation("tiled-", ".tif"));
  expect_shown("scene", {"ycbcr.tif"}, kRounding);
  expect_shown("grey", {"white-is-zero-16.tif"});
  expect_shown("bilevel", {"fax.tif"});
  expect_shown("grey-on-white", {"grey-alpha.tif"});
  expect_shown("on-white", {"premultiplied.tif"}, 1);
}

TEST(Tiff, RefusesOtherVariantsByName) {
  expect_refused("lab.tif", "in Lab colour");
  expect_refused("float-255.tif", "floats outside 0 to 1");
  expect_refused("signed.tif", "signed integers");
  expect_refused("bits-32.tif", "32-bit integers");
  expect_refused("bands.tif", "3 bands");
  expect_refused("raw.tif", "only a thumbnail");
}

TEST(Heif, IsRightWithAlphaAndInTenBits) {
  expect_shown("scene", {"10-bit.heic"}, kRounding);
  expect_shown("on-white", {"alpha.heic", "premultiplied.avif"}, kRounding);
}

TEST(Heif, IsCroppedRotatedAndMirroredOnceAlongWithItsAlpha) {
  expect_shown("on-white", each_orientation("alpha-10-bit-", ".avif"), kRounding);
  expect_shown("on-white", {"alpha-7.avif", "rotation-first.avif"}, kRounding);
  expect_shown("cropped", {"crop.avif"}, kRounding);
}

TEST(Heif, IsOneImageThoughItHasTilesAndAnIphonesToneMap) {
  expect_shown("on-white", {"tone-map.avif"}, kRounding);
}

TEST(Formats, GifPngJpegBmpAndPnmAreRightInTheirVariants) {
  expect_shown("scene", {"scene.gif", "interlaced.png", "os2.bmp", "palette.bmp"});
  expect_shown("scene", {"cmyk.jpg"}, kRounding);
  expect_shown("scene", {"565.bmp"}, 8);  // one step of 5 bits
  expect_shown("keyed", {"transparent.gif"});
  expect_shown("on-white", {"alpha.bmp"});
  expect_shown("many-colours", {"run-length.bmp"});
  expect_shown("bilevel", {"bilevel.pbm", "bilevel-text.pbm"});
}

TEST(Gif, MayHaveStrayZerosAnEmptyCommentOrNoTrailer) {
  const std::string file = contents_of(kFormats / "transparent.gif");
  const std::string padded = std::string(file).insert(file.find("!\xF9"), std::string("\0\0!\xFE\0", 5));
  EXPECT_EQ(difference(decode_image(padded), expected("keyed")), 0);
  EXPECT_EQ(difference(decode_image(file.substr(0, file.size() - 1)), expected("keyed")), 0);
}

TEST(Png, IsStillIfItHasFramesButNoAnimationChunk) {
  std::string file = contents_of(kFormats / "refused-animated.png");
  const std::size_t at = file.find("acTL") - 4;
  const std::string animation = file.substr(at, 20);
  EXPECT_EQ(difference(decode_image(file.erase(at, 20)), expected("scene")), 0);
  // It may come anywhere before the pixels.
  EXPECT_THAT([&] { decode_image(file.insert(file.find("IDAT") - 4, animation)); }, Refuses("animated PNG"));
}

TEST(Formats, TakeTheOrientationFromXmpUnlessExifHasOne) {
  expect_shown("scene", {"xmp.png", "xmp.webp", "xmp.tif", "raw-profile.png"});
  expect_shown("scene", {"xmp.jpg", "xmp-element.jpg", "exif-over-xmp.jpg"}, kRounding);
}

TEST(Pages, AreAllReadOrOneIsChosen) {
  for (const char* name : {"pages.tif", "pages.heic", "pages.ppm"}) {
    SCOPED_TRACE(name);
    const std::filesystem::path file = kFormats / name;
    const std::vector<cv::Mat> pages = read_images(file);
    ASSERT_EQ(pages.size(), 2U);
    EXPECT_LE(difference(pages[0], expected("scene")), kRounding);
    EXPECT_LE(difference(pages[1], expected("grey")), kRounding);
    EXPECT_EQ(difference(read_image(file, {.page = 2}), pages[1]), 0);
    EXPECT_THAT([&] { read_image(file); }, Refuses("it has 2 pages"));
    EXPECT_THAT([&] { read_image(file, {.page = 3}); }, Refuses("no page 3"));
    EXPECT_THAT([&] { read_images(file, {.max_pixels = 2 * 20 * 18 - 1}); }, Refuses("together"));
  }
}

TEST(Pages, DoNotIncludeThumbnailsAndPreviews) {
  expect_shown("scene", {"thumbnail-first.tif", "thumbnail-last.tif", "one-frame.webp"});
  expect_shown("scene", {"thumbnail.heic", "preview.jpg"}, kRounding);
}

TEST(Frames, AreNeverCutToTheFirst) {
  expect_refused("animated.gif", "animated GIF of 2 frames");
  expect_refused("animated.webp", "animated WebP of 2 frames");
  expect_refused("animated.png", "animated PNG of 2 frames");
  expect_refused("animated.avif", "sequence of frames");
  expect_refused("stereo.mpo", "MPO file of 2 frames");
}

TEST(Formats, AreRefusedWhenTooLargeOrCutShortAndPrintNothing) {
  ::testing::internal::CaptureStderr();
  for (const char* name :
       {"scene.gif", "alpha.heic", "crop.avif", "bigtiff.tif", "tiled-6.tif", "run-length.bmp"}) {
    SCOPED_TRACE(name);
    const std::string bytes = contents_of(kFormats / name);
    EXPECT_THAT([&] { decode_image(bytes, {.max_pixels = 20 * 18 - 1}); }, Refuses("past the limit of 359"));
    for (const std::size_t size : {std::size_t{20}, bytes.size() / 2, bytes.size() * 3 / 4}) {
      EXPECT_THROW(decode_image(bytes.substr(0, size)), Error) << size;
    }
  }
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

}  // namespace
}  // namespace polyrope::testing
