#include "image/header.h"

#include <bit>
#include <charconv>
#include <cstdint>
#include <cstdlib>

#include "base/require.h"

namespace polyrope {
namespace {

using namespace std::string_view_literals;
using enum std::endian;

constexpr std::string_view kExifPrefix = "Exif\0\0"sv;

enum TiffTag {
  kWidth = 256,
  kHeight = 257,
  kBitsPerSample = 258,
  kOrientation = 274,
  kSamples = 277,
  kExtraSamples = 338
};

std::string_view part(std::string_view bytes, Index at, Index size) {
  require(size >= 0 && at + size <= std::ssize(bytes), "the file is cut short");
  return bytes.substr(at, size);
}

Index number(std::string_view bytes, Index at, Index size, std::endian order) {
  const std::string_view digits = part(bytes, at, size);
  Index value = 0;
  for (Index i = 0; i < size; ++i) {
    value = value << 8 | static_cast<std::uint8_t>(digits[order == big ? i : size - 1 - i]);
  }
  return value;
}

/// The first value of a field in the first directory of a TIFF structure, which EXIF blocks are too. 0:
/// absent.
Index tiff_field(std::string_view tiff, TiffTag tag) {
  constexpr Index kEntryBytes = 12;
  constexpr Index kShortType = 3;
  const std::endian order = tiff.starts_with("MM") ? big : little;
  const Index directory = number(tiff, 4, 4, order);
  for (Index i = 0, entries = number(tiff, directory, 2, order); i < entries; ++i) {
    const Index entry = directory + 2 + i * kEntryBytes;
    if (number(tiff, entry, 2, order) != tag) continue;
    const Index size = number(tiff, entry + 2, 2, order) == kShortType ? 2 : 4;
    const bool in_place = size * number(tiff, entry + 4, 4, order) <= 4;
    return number(tiff, in_place ? entry + 8 : number(tiff, entry + 8, 4, order), size, order);
  }
  return 0;
}

/// A damaged EXIF block counts as upright, as it does in viewers.
int exif_orientation(std::string_view exif) {
  if (exif.starts_with(kExifPrefix)) exif.remove_prefix(kExifPrefix.size());
  try {
    const Index value = tiff_field(exif, kOrientation);
    return 1 <= value && value <= 8 ? value : 1;
  } catch (const Error&) {
    return 1;
  }
}

ImageHeader jpeg_header(std::string_view file) {
  constexpr Index kFill = 0xFF, kExif = 0xE1, kScan = 0xDA;
  const auto starts_frame = [](Index marker) {
    return marker >> 4 == 0xC && (marker == 0xC0 || marker % 4 != 0);
  };
  ImageHeader header;
  for (Index at = 2;;) {
    const Index marker = number(file, at + 1, 1, big);
    if (number(file, at, 1, big) != kFill || marker == kFill ||
        marker == 0) {  // stray bytes between segments
      ++at;
      continue;
    }
    if (marker == kScan) {
      require(file.find("\xFF\xD9", at) != std::string_view::npos, "the file is cut short");
      return header;
    }
    const std::string_view body = part(file, at + 4, number(file, at + 2, 2, big) - 2);
    if (marker == kExif && body.starts_with(kExifPrefix) && header.orientation == 1) {
      header.orientation = exif_orientation(body);
    } else if (starts_frame(marker)) {
      header.height = number(body, 1, 2, big);
      header.width = number(body, 3, 2, big);
    }
    at += 4 + std::ssize(body);
  }
}

ImageHeader png_header(std::string_view file) {
  ImageHeader header{.width = number(file, 16, 4, big), .height = number(file, 20, 4, big)};
  const Index bits = number(file, 24, 1, big);
  const bool is_grey = number(file, 25, 1, big) == 0;
  // A chunk is a length, a name, a body and a checksum.
  for (Index at = 8; !part(file, at + 4, 8).starts_with("IEND");) {
    const std::string_view body = part(file, at + 8, number(file, at, 4, big));
    const std::string_view name = part(file, at + 4, 4);
    if (name == "eXIf") header.orientation = exif_orientation(body);
    if (name == "tRNS" && is_grey && body.size() == 2 && 1 <= bits && bits <= 16) {
      header.transparent_grey = number(body, 0, 2, big) * (bits < 8 ? 255 / ((1 << bits) - 1) : 1);
    }
    at += 12 + std::ssize(body);
  }
  return header;
}

ImageHeader webp_header(std::string_view file) {
  constexpr Index k14Bits = 0x3FFF;
  ImageHeader header;
  const std::string_view chunks = part(file, 12, number(file, 4, 4, little) - 4);
  // A chunk is a name, a length and a body padded to an even size.
  for (Index at = 0; at < std::ssize(chunks);) {
    const std::string_view name = part(chunks, at, 4);
    const std::string_view body = part(chunks, at + 8, number(chunks, at + 4, 4, little));
    require(name != "ANIM", "an animated WebP is not supported");
    if (name == "EXIF") {
      header.orientation = exif_orientation(body);
    } else if (name == "VP8 ") {
      header.width = number(body, 6, 2, little) & k14Bits;
      header.height = number(body, 8, 2, little) & k14Bits;
    } else if (name == "VP8L") {
      header.width = 1 + (number(body, 1, 4, little) & k14Bits);
      header.height = 1 + (number(body, 1, 4, little) >> 14 & k14Bits);
    }
    at += 8 + (std::ssize(body) + 1) / 2 * 2;
  }
  return header;
}

/// OpenCV turns a TIFF upright itself. It reads 8-bit ones through libtiff's RGBA interface, which
/// premultiplies.
ImageHeader tiff_header(std::string_view file) {
  constexpr Index kAssociatedAlpha = 1;
  require(tiff_field(file, kSamples) != 2, "a grey TIFF with alpha is not supported: save it as a PNG");
  return {.width = tiff_field(file, kWidth),
          .height = tiff_field(file, kHeight),
          .premultiplied =
              tiff_field(file, kBitsPerSample) <= 8 || tiff_field(file, kExtraSamples) == kAssociatedAlpha};
}

ImageHeader bmp_header(std::string_view file) {
  constexpr Index kOldestHeaderBytes = 12;
  constexpr Index kHeaderBytesWithAlphaMask = 56;
  const Index header_bytes = number(file, 14, 4, little);
  if (header_bytes == kOldestHeaderBytes) {
    return {.width = number(file, 18, 2, little), .height = number(file, 20, 2, little)};
  }
  const Index height = static_cast<std::int32_t>(number(file, 22, 4, little));  // negative: top row first
  return {.width = number(file, 18, 4, little),
          .height = std::abs(height),
          .padded = header_bytes < kHeaderBytesWithAlphaMask};
}

/// After the signature come the width, the height and, except in a bitmap, the level of white.
ImageHeader pnm_header(std::string_view file) {
  std::size_t at = 2;
  const auto next_number = [&](std::string_view name) {
    constexpr std::string_view kBlanks = " \t\n\v\f\r";
    at = file.find_first_not_of(kBlanks, at);
    while (at < file.size() && file[at] == '#')
      at = file.find_first_not_of(kBlanks, file.find_first_of("\r\n", at));
    require(at < file.size(), "the file is cut short");
    int value = 0;
    at = std::from_chars(file.data() + at, file.data() + file.size(), value).ptr - file.data();
    require(value > 0, "the image is damaged: its {} must be a positive number", name);
    return value;
  };
  ImageHeader header{.width = next_number("width"), .height = next_number("height")};
  if (file[1] == '1' || file[1] == '4') return header;
  // OpenCV stretches only 8-bit levels that are written as text.
  if (const Index white = next_number("level of white"); white > 255 || file[1] > '4') header.white = white;
  return header;
}

}  // namespace

ImageHeader read_image_header(std::string_view file) {
  if (file.starts_with("\xFF\xD8\xFF")) return jpeg_header(file);
  if (file.starts_with("\x89PNG\r\n\x1A\n")) return png_header(file);
  if (file.starts_with("RIFF") && part(file, 8, 4) == "WEBP") return webp_header(file);
  if (file.starts_with("II*\0"sv) || file.starts_with("MM\0*"sv)) return tiff_header(file);
  if (file.starts_with("BM")) return bmp_header(file);
  require(file.size() > 2 && file[0] == 'P' && '1' <= file[1] && file[1] <= '6',
          "this is not a JPEG, PNG, WebP, TIFF, BMP or PNM image");
  return pnm_header(file);
}

}  // namespace polyrope
