#include <algorithm>
#include <array>
#include <cstdlib>
#include <opencv2/core.hpp>

#include "image/formats/bytes.h"
#include "image/formats/formats.h"
#include "image/formats/pixels.h"

// OpenCV 4.6 reads OS/2's BMP as grey, garbles ImageMagick's run lengths and refuses most 16-bit files.

namespace polyrope::image_formats {
namespace {

class BmpImage {
 public:
  explicit BmpImage(std::string_view file) : file_(file) {
    require(compression_ <= kBitFields, "a BMP image with compression {} is not supported: save it as a PNG",
            compression_);
    require(bits_ == 24 || (bits_ <= 32 && std::has_single_bit<std::uint64_t>(bits_)),
            "a BMP image of {} bits a pixel is not supported: save it as a PNG", bits_);
  }

  Index width() const { return number(18, is_os2() ? 2 : 4); }
  Index height() const { return std::abs(signed_height()); }

  StoredImage operator()() const {
    constexpr int kUpsideDown = 4;
    return {upright(bits_ <= 8 ? palette_pixels() : masked_pixels(), signed_height() > 0 ? kUpsideDown : 1)};
  }

 private:
  enum Compression { kNone, kRunLength8, kRunLength4, kBitFields };

  Index number(Index at, Index size) const { return number_at(file_, at, size, std::endian::little); }
  Index header_end() const { return 14 + number(14, 4); }
  /// OS/2's header is the oldest, and has 16-bit sides.
  bool is_os2() const { return number(14, 4) == 12; }
  /// It is negative if the top row comes first.
  Index signed_height() const { return is_os2() ? number(20, 2) : static_cast<std::int32_t>(number(22, 4)); }
  Index first_pixel() const { return number(10, 4); }

  /// The rows as they are stored, each padded to 4 bytes.
  cv::Mat1b stored_rows() const {
    const Index row_bytes = (width() * bits_ + 31) / 32 * 4;
    const std::string_view bytes = bytes_at(file_, first_pixel(), row_bytes * height());
    return cv::Mat1b(height(), row_bytes, const_cast<uchar*>(unsigned_data(bytes)));
  }

  /// Pairs of bytes: a count and the indices to repeat, or 0 and a command.
  cv::Mat run_length_indices() const {
    enum Command { kEndOfRow, kEndOfImage, kMove };  // any other is a count of literal indices
    cv::Mat1b indices = cv::Mat1b::zeros(height(), width());
    Index at = first_pixel(), x = 0, y = 0;
    const auto put = [&](Index byte, Index nth) {
      if (x < indices.cols) indices(y, x++) = bits_ == 8 ? byte : nth % 2 == 0 ? byte >> 4 : byte & 0xF;
    };
    while (y < indices.rows) {
      const Index count = number(at++, 1), value = number(at++, 1);
      if (count > 0) {
        for (Index i = 0; i < count; ++i) put(value, i);
      } else if (value == kEndOfRow) {
        x = 0;
        ++y;
      } else if (value == kEndOfImage) {
        break;
      } else if (value == kMove) {
        x += number(at++, 1);
        y += number(at++, 1);
      } else {
        for (Index i = 0; i < value; ++i) put(number(at + i * bits_ / 8, 1), i);
        at += (value * bits_ + 15) / 16 * 2;
      }
    }
    return indices;
  }

  cv::Mat palette_pixels() const {
    const Index entry_bytes = is_os2() ? 3 : 4;
    const Index entries = std::min<Index>((first_pixel() - header_end()) / entry_bytes, 256);
    require(entries > 0, "the BMP image has no palette");
    cv::Mat3b palette = cv::Mat3b::zeros(1, 256);
    for (Index i = 0; i < entries; ++i) {
      palette(i) = cv::Vec3b(unsigned_data(bytes_at(file_, header_end() + i * entry_bytes, 3)));
    }
    const bool packed = compression_ == kRunLength8 || compression_ == kRunLength4;
    return look_up(packed ? run_length_indices() : unpack_bits(stored_rows(), width(), bits_), palette);
  }

  /// Masks say which bits of a pixel are blue, green, red and alpha.
  cv::Mat masked_pixels() const {
    const cv::Mat1b rows = stored_rows();
    if (bits_ == 24) return rows.colRange(0, 3 * width()).clone().reshape(3);
    constexpr Index kAlphaMask = 66;
    std::array<Index, 4> masks{0xFF, 0xFF00, 0xFF0000, 0};
    if (bits_ == 16) masks = {0x1F, 0x3E0, 0x7C00, 0};
    if (compression_ == kBitFields) {
      masks = {number(62, 4), number(58, 4), number(54, 4),
               header_end() > kAlphaMask ? number(kAlphaMask, 4) : 0};
    }
    cv::Mat4b pixels(height(), width());
    pixels.forEach([&](cv::Vec4b& pixel, const int* at) {
      const Index word =
          number_at(as_chars(rows[at[0]], rows.cols), at[1] * bits_ / 8, bits_ / 8, std::endian::little);
      for (int i = 0; i < 4; ++i) pixel[i] = masks[i] == 0 ? 255 : (word & masks[i]) * 255 / masks[i];
    });
    return pixels;
  }

  std::string_view file_;
  Index bits_ = number(is_os2() ? 24 : 28, 2);
  Index compression_ = is_os2() ? Index{kNone} : number(30, 4);
};

}  // namespace

Pages open_bmp(std::string_view file) {
  const BmpImage image(file);
  return {{image.width(), image.height(), image}};
}

}  // namespace polyrope::image_formats
