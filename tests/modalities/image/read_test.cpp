#include <sys/stat.h>
#include <zlib.h>

#include <bit>
#include <fstream>
#include <opencv2/imgcodecs.hpp>
#include <thread>

#include "modalities/image/images.h"
#include "polyrope/image.h"
#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

using namespace std::string_literals;

std::string encoded(const std::string& extension, const cv::Mat& image) {
  std::vector<uchar> bytes;
  cv::imencode(extension, image, bytes);
  return {bytes.begin(), bytes.end()};
}

std::string digits(std::size_t value, int size, std::endian order = std::endian::big) {
  std::string bytes;
  for (int i = 0; i < size; ++i) bytes += static_cast<char>(value >> 8 * i);
  return order == std::endian::big ? std::string(bytes.rbegin(), bytes.rend()) : bytes;
}

/// An EXIF block with one field.
std::string exif_block(int orientation, std::endian order) {
  std::string block = order == std::endian::big ? "MM" : "II";
  const std::pair<int, int> fields[] = {{42, 2}, {8, 4}, {1, 2}, {274, 2}, {3, 2}, {1, 4}, {orientation, 2}};
  for (const auto& [value, size] : fields) block += digits(value, size, order);
  return block + std::string(6, '\0');
}

std::string with_png_chunk(std::string file, const std::string& name, const std::string& body) {
  constexpr int kAfterFirstChunk = 33;
  const std::string chunk = name + body;
  const auto checksum = crc32(0, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size());
  return file.insert(kAfterFirstChunk, digits(body.size(), 4) + chunk + digits(checksum, 4));
}

/// Puts an EXIF block into a JPEG or PNG file.
std::string with_exif(std::string file, const std::string& block) {
  if (file.starts_with("\xFF")) {
    return file.insert(2, "\xFF\xE1" + digits(block.size() + 8, 2) + "Exif\0\0"s + block);
  }
  return with_png_chunk(file, "eXIf", block);
}

/// EXIF's definition: the sides of the upright image on which the stored first row and first column lie.
cv::Mat shown(const cv::Mat& stored, int orientation) {
  const std::string_view sides = std::array{"TL", "TR", "BR", "BL", "LT", "RT", "RB", "LB"}[orientation - 1];
  const bool rotated = sides[0] == 'L' || sides[0] == 'R';
  cv::Mat_<cv::Vec3b> upright(rotated ? cv::Size(stored.rows, stored.cols) : stored.size());
  for (int y = 0; y < upright.rows; ++y) {
    for (int x = 0; x < upright.cols; ++x) {
      const std::array from_side{y, upright.rows - 1 - y, x, upright.cols - 1 - x};
      constexpr std::string_view kSides = "TBLR";
      upright(y, x) =
          stored.at<cv::Vec3b>(from_side[kSides.find(sides[0])], from_side[kSides.find(sides[1])]);
    }
  }
  return upright;
}

TEST(ReadImage, AppliesEveryOrientationInBothByteOrders) {
  const ScratchFolder folder;
  const std::pair<const char*, int> kinds[] = {
      {".jpg", CV_8UC3}, {".jpg", CV_8UC1}, {".png", CV_8UC4}, {".png", CV_16UC1}, {".png", CV_16UC4}};
  for (const auto& [extension, type] : kinds) {
    const std::string plain = encoded(extension, noise({24, 16}, type));
    const cv::Mat stored = read_image(folder.write("image", plain));
    ASSERT_EQ(stored.size(), cv::Size(24, 16));
    for (const auto order : {std::endian::little, std::endian::big}) {
      for (int orientation = 1; orientation <= 8; ++orientation) {
        const cv::Mat got =
            read_image(folder.write("image", with_exif(plain, exif_block(orientation, order))));
        EXPECT_EQ(difference(got, shown(stored, orientation)), 0) << extension << type << " " << orientation;
      }
    }
  }
}

TEST(ReadImage, TakesADamagedOrientationAsUpright) {
  const ScratchFolder folder;
  const std::string plain = encoded(".jpg", noise({24, 16}));
  for (const std::string& block :
       {exif_block(9, std::endian::big), exif_block(6, std::endian::big).substr(0, 12)}) {
    EXPECT_EQ(read_image(folder.write("image", with_exif(plain, block))).size(), cv::Size(24, 16));
  }
}

TEST(ReadImage, ReadsRotatedAndTranslucentFilesAsPillowDoes) {
  for (const std::string name :
       {"alpha.webp", "alpha.tiff", "grey-alpha.png", "grey-keyed.png", "palette.png", "colour.jpg"}) {
    const cv::Mat expected = cv::imread(kPillowData / (name + ".expected.png"));
    EXPECT_EQ(expected.size(), cv::Size(8, 12));
    EXPECT_EQ(difference(read_image(kPillowData / name), expected), 0) << name;
  }
}

TEST(ReadImage, StretchesAPnmToItsOwnLevelOfWhite) {
  const ScratchFolder folder;
  const cv::Mat expected = to_bgr(cv::Mat_<uchar>({1, 3}, {0, 51, 255}));
  for (const int white : {15, 255, 4095, 65535}) {
    const std::string header = "\r\n# 8 8\n3 1 " + std::to_string(white) + "\n";
    std::string text = "P2" + header, bytes = "P5" + header;
    for (const int level : {0, white / 5, white}) {
      text += std::to_string(level) + "\n";
      bytes += digits(level, white > 255 ? 2 : 1);
    }
    for (const std::string& file : {text, bytes}) {
      EXPECT_EQ(difference(read_image(folder.write("image", file)), expected), 0) << file[1] << " " << white;
    }
  }
  EXPECT_THAT([&] { read_image(folder.write("image", "P5 3 1 0\nabc")); }, Refuses("level of white"));
}

TEST(ReadImage, DoesNotTakeTheSpareByteOfABmpForAlpha) {
  const ScratchFolder folder;
  // One pixel of 32 bits, with a mask for each colour and none for alpha.
  std::string file = "BM";
  for (const int word :
       {70, 0, 66, 40, 1, 1, 32 << 16 | 1, 3, 4, 0, 0, 0, 0, 0xFF0000, 0xFF00, 0xFF, 0x1E140A}) {
    file += digits(word, 4, std::endian::little);
  }
  EXPECT_EQ(read_image(folder.write("image", file)).at<cv::Vec3b>(0, 0), cv::Vec3b(10, 20, 30));
}

TEST(ReadImage, KnowsEachFormatByItsContentAndRefusesItCutShortOrTooLarge) {
  const ScratchFolder folder;
  for (const char* extension : {".jpg", ".png", ".webp", ".tiff", ".bmp", ".ppm"}) {
    SCOPED_TRACE(extension);
    const std::string bytes = encoded(extension, noise({30, 20}));
    const auto file = folder.write("image.GIF", bytes);
    EXPECT_EQ(read_image(file, {.max_pixels = 600}).size(), cv::Size(30, 20));
    EXPECT_THAT([&] { read_image(file, {.max_pixels = 599}); }, Refuses("30x20, past the limit of 599"));
    for (const std::size_t size :
         {std::size_t{0}, std::size_t{13}, bytes.size() / 2, bytes.size() * 9 / 10}) {
      EXPECT_THAT([&] { read_image(folder.write("cut", bytes.substr(0, size))); }, Refuses("cut: ")) << size;
    }
  }
}

TEST(ReadImage, RefusesAHugeImageFromItsHeader) {
  const ScratchFolder folder;
  const std::string bomb =
      encoded(".png", noise({2, 2})).replace(16, 8, digits(30'000, 4) + digits(20'000, 4));
  EXPECT_THAT([&] { read_image(folder.write("bomb.png", bomb)); }, Refuses("30000x20000, past the limit"));
}

TEST(ReadImage, ReadsAPipeToItsEnd) {
  const ScratchFolder folder;
  const cv::Mat image = noise({300, 200});  // more than a pipe holds at once
  ASSERT_EQ(mkfifo((folder / "pipe").c_str(), 0600), 0);
  const auto read_piped = [&](const std::string& bytes) {
    const std::jthread writer([&] { std::ofstream(folder / "pipe", std::ios::binary) << bytes; });
    return read_image(folder / "pipe");
  };
  EXPECT_EQ(difference(read_piped(encoded(".png", image)), image), 0);
  EXPECT_THAT([&] { read_piped(""); }, Refuses("pipe: nothing came"));
  EXPECT_THAT([&] { read_piped("hello"); }, Refuses("pipe: this is not a JPEG"));
}

TEST(ReadImage, KeepsTheLibrariesWarningsOffStderr) {
  const cv::Mat image = noise({24, 16});
  const std::string jpeg = encoded(".jpg", image);
  const std::string stray_bytes = std::string(jpeg).insert(jpeg.find("\xFF\xDB"), "abc");
  const std::string bad_profile = with_png_chunk(encoded(".png", image), "iCCP", "too short");
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(difference(decode_image(stray_bytes), decode_image(jpeg)), 0);
  EXPECT_EQ(difference(decode_image(bad_profile), image), 0);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST(ReadImage, RefusesAJpegThatLacksPartOfItsPixels) {
  std::string jpeg = encoded(".jpg", noise({64, 64}));
  jpeg.erase(jpeg.size() / 2, jpeg.size() / 4);  // its end is still there
  EXPECT_THAT([&] { decode_image(jpeg); }, Refuses("Corrupt JPEG data"));
}

TEST(ReadImage, RefusesAPngWithAChangedByte) {
  std::string png = encoded(".png", noise({24, 16}));
  png[png.size() / 2] ^= 1;
  EXPECT_THAT([&] { decode_image(png); }, Refuses("cannot decode the PNG image"));
}

TEST(ReadImage, TakesTheFourthChannelOfOpenCvsTiffForAlpha) {
  const cv::Mat bgra = noise({6, 4}, CV_8UC4);
  EXPECT_EQ(difference(decode_image(encoded(".tiff", bgra)), to_bgr(bgra)), 0);
}

TEST(ReadImage, NamesAFileThatIsNoImage) {
  const ScratchFolder folder;
  EXPECT_THAT([&] { read_image(folder.write("notes.png", "hello")); },
              Refuses("notes.png: this is not a JPEG"));
  EXPECT_THAT([&] { read_image(folder / "absent.png"); }, Refuses("absent.png: No such file"));
}

TEST(ToBgr, ScalesValuesSpreadsGreyAndBlendsOntoWhite) {
  const std::tuple<int, cv::Scalar, cv::Vec3b> cases[] = {
      {CV_8UC1, {7}, {7, 7, 7}},
      {CV_8UC2, {0, 51}, {204, 204, 204}},
      {CV_8UC4, {0, 0, 0, 0}, {255, 255, 255}},
      {CV_8UC4, {10, 20, 30, 255}, {10, 20, 30}},
      {CV_8UC4, {0, 100, 255, 128}, {127, 177, 255}},
      {CV_16UC3, {65535, 257 * 100, 200}, {255, 100, 1}},
      {CV_32FC3, {0, 0.2, 1}, {0, 51, 255}},
  };
  for (const auto& [type, value, expected] : cases) {
    EXPECT_EQ(to_bgr(cv::Mat(2, 3, type, value)).at<cv::Vec3b>(1, 2), expected) << value;
  }
}

TEST(ToBgr, RefusesWhatIsNoImage) {
  EXPECT_THAT([] { to_bgr({}); }, Refuses("empty"));
  EXPECT_THAT([] { to_bgr(cv::Mat::zeros(2, 2, CV_8UC(5))); }, Refuses("5 channels"));
  EXPECT_THAT([] { to_bgr(cv::Mat::zeros(2, 2, CV_32SC1)); }, Refuses("CV_32SC1"));
  EXPECT_THAT([] { to_bgr(cv::Mat(2, 2, CV_32FC1, 255.0)); }, Refuses("from 0 to 1"));
}

}  // namespace
}  // namespace polyrope::testing
