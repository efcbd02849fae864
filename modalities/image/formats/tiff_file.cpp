#include "image/formats/tiff_file.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <limits>
#include <memory>
#include <opencv2/core.hpp>

#include "base/require.h"
#include "image/formats/pixels.h"

namespace polyrope::image_formats {
namespace {

// A handler that returns 1 keeps the message from libtiff's own, which prints to stderr.

int keep_first_error(TIFF* /*tiff*/, void* kept, const char* /*module*/, const char* format, va_list values) {
  std::array<char, 256> message{};
  std::vsnprintf(message.data(), message.size(), format, values);
  if (auto& error = *static_cast<std::string*>(kept); error.empty()) error = message.data();
  return 1;
}

int drop_warning(TIFF* /*tiff*/, void* /*kept*/, const char* /*module*/, const char* /*format*/,
                 va_list /*values*/) {
  return 1;
}

int depth_of(int bits, bool is_float) {
  if (is_float) return bits == 16 ? CV_16F : bits == 32 ? CV_32F : CV_64F;
  return bits == 8 ? CV_8U : CV_16U;
}

}  // namespace

TiffFile::TiffFile(std::string_view file) : file_(file) {
  const auto read = [](void* self, void* out, tmsize_t size) -> tmsize_t {
    auto& tiff = *static_cast<TiffFile*>(self);
    if (tiff.position_ > tiff.file_.size()) return 0;
    const std::size_t copied = tiff.file_.copy(static_cast<char*>(out), size, tiff.position_);
    tiff.position_ += copied;
    return static_cast<tmsize_t>(copied);
  };
  const auto seek = [](void* self, toff_t offset, int from) -> toff_t {
    auto& tiff = *static_cast<TiffFile*>(self);
    return tiff.position_ = offset + (from == SEEK_CUR   ? tiff.position_
                                      : from == SEEK_END ? tiff.file_.size()
                                                         : 0);
  };
  const auto size = [](void* self) -> toff_t { return static_cast<TiffFile*>(self)->file_.size(); };
  const auto write = [](void*, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto close = [](void*) { return 0; };

  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                 TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_first_error, &error_);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), drop_warning, nullptr);
  tiff_ =
      TIFFClientOpenExt("TIFF", "rm", this, read, write, seek, close, size, nullptr, nullptr, options.get());
  if (tiff_ == nullptr) fail_with_error();
}

TiffFile::~TiffFile() { TIFFClose(tiff_); }

void TiffFile::fail_with_error() const {
  fail("cannot decode the TIFF image: {}", error_.empty() ? "it is damaged" : error_);
}

// libtiff reports a bad value in a tag as an error too, but skips the tag and goes on. So only the result
// counts.

bool TiffFile::next_directory() {
  if (TIFFLastDirectory(tiff_) != 0) return false;
  error_.clear();
  if (TIFFReadDirectory(tiff_) == 0) fail_with_error();
  return true;
}

void TiffFile::go_to_directory(std::uint64_t offset) {
  error_.clear();
  if (TIFFCurrentDirOffset(tiff_) != offset && TIFFSetSubDirectory(tiff_, offset) == 0) fail_with_error();
}

cv::Size TiffFile::image_size() const {
  const Index width = tag<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
              height = tag<std::uint32_t>(TIFFTAG_IMAGELENGTH);
  if (TIFFIsTiled(tiff_) != 0) {
    constexpr Index kLargestUsualTile = Index{4096} * 4096;
    const Index across = tag<std::uint32_t>(TIFFTAG_TILEWIDTH), down = tag<std::uint32_t>(TIFFTAG_TILELENGTH);
    require(across > 0 && down > 0 && across <= (2 * width * height + kLargestUsualTile) / down,
            "the TIFF image is damaged: it is {}x{}, but its tiles are {}x{}", width, height, across, down);
  }
  return cv::Size(width, height);
}

cv::Size TiffFile::block_size() const {
  if (TIFFIsTiled(tiff_) != 0)
    return cv::Size(tag<std::uint32_t>(TIFFTAG_TILEWIDTH), tag<std::uint32_t>(TIFFTAG_TILELENGTH));
  const cv::Size image = image_size();
  return cv::Size(image.width, std::clamp<Index>(tag<std::uint32_t>(TIFFTAG_ROWSPERSTRIP), 1, image.height));
}

std::vector<cv::Mat> TiffFile::read_planes() {
  const cv::Rect image({}, image_size());
  const int samples = tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL),
            bits = tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE);
  const bool is_float = tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_IEEEFP;
  const int depth = depth_of(bits, is_float);
  const int interleaved = tag<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? 1 : samples;
  const cv::Size block = block_size();
  const Index row_bytes = (Index{block.width} * interleaved * bits + 7) / 8;
  require(row_bytes <= std::numeric_limits<int>::max() / 8,
          "the TIFF image has rows of {} bytes, which is too long", row_bytes);

  std::vector<cv::Mat> planes(samples);
  for (cv::Mat& plane : planes) plane.create(image.size(), is_float ? CV_32F : depth);
  cv::Mat bytes(block.height, static_cast<int>(row_bytes), CV_8U);
  const auto read_block = TIFFIsTiled(tiff_) != 0 ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  std::uint32_t index = 0;  // blocks are numbered by plane, row and column
  for (int first = 0; first < samples; first += interleaved) {
    for (int top = 0; top < image.height; top += block.height) {
      for (int left = 0; left < image.width; left += block.width) {
        const cv::Rect area = image & cv::Rect({left, top}, block);
        check(
            [&] { return read_block(tiff_, index++, bytes.data, bytes.total()) >= area.height * row_bytes; });
        cv::Mat values = bits % 8 == 0
                             ? cv::Mat(block, CV_MAKETYPE(depth, interleaved), bytes.data)
                             : unpack_bits(bytes, block.width * interleaved, bits).reshape(interleaved);
        if (is_float) values.convertTo(values, CV_32F);
        for (int sample = 0; sample < interleaved; ++sample) {
          cv::extractChannel(values(cv::Rect({}, area.size())), planes[first + sample](area), sample);
        }
      }
    }
  }
  return planes;
}

}  // namespace polyrope::image_formats
