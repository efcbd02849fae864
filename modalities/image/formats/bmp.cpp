#include <cstdlib>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "image/formats/bytes.h"
#include "image/formats/formats.h"

namespace polyrope::image_formats {

// OpenCV decodes it. What OpenCV would complain of on stderr is refused before.
Pages open_bmp(std::string_view file) {
  constexpr Index kOldestHeaderBytes = 12, kHeaderBytesWithAlphaMask = 56;
  enum Compression { kNone, kRunLength8, kRunLength4, kBitFields };
  const auto number = [&](Index at, Index size) { return number_at(file, at, size, std::endian::little); };
  const Index header_bytes = number(14, 4);
  const bool oldest = header_bytes == kOldestHeaderBytes;
  const Index width = oldest ? number(18, 2) : number(18, 4);
  const Index signed_height = oldest ? number(20, 2) : static_cast<std::int32_t>(number(22, 4));
  const Index height = std::abs(signed_height);  // it is negative if the top row comes first
  const Index bits = number(oldest ? 24 : 28, 2);
  const Index compression = oldest ? Index{kNone} : number(30, 4);
  require(compression <= kBitFields, "a BMP image with compression {} is not supported: save it as a PNG", compression);

  const auto decode = [=, first_pixel = number(10, 4), packed_bytes = oldest ? 0 : number(34, 4)] {
    const bool packed = compression == kRunLength8 || compression == kRunLength4;
    const Index row_bytes = (width * bits + 31) / 32 * 4;
    require(first_pixel + (packed ? packed_bytes : row_bytes * height) <= std::ssize(file), kCutShort);
    cv::Mat pixels = cv::imdecode({unsigned_data(file), static_cast<int>(file.size())}, cv::IMREAD_UNCHANGED);
    require(!pixels.empty(), "the BMP image is damaged, or of a kind that OpenCV does not decode");
    // Without a mask for alpha, the fourth byte is only padding.
    if (pixels.channels() == 4 && header_bytes < kHeaderBytesWithAlphaMask) {
      cv::cvtColor(pixels, pixels, cv::COLOR_BGRA2BGR);
    }
    return StoredImage{pixels};
  };
  return {{width, height, decode}};
}

}  // namespace polyrope::image_formats
