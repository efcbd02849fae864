#include <algorithm>
#include <charconv>
#include <opencv2/imgproc.hpp>

#include "image/formats/bytes.h"
#include "image/formats/formats.h"
#include "image/formats/pixels.h"

// P1, P2 and P3 hold a bitmap, grey and RGB as text, and P4, P5 and P6 the same as bytes. A file may hold one
// image after another.

namespace polyrope::image_formats {
namespace {

/// Passes over white space and comments.
void skip_blanks(std::string_view& text) {
  const auto skip_to = [&](std::size_t at) { text.remove_prefix(std::min(at, text.size())); };
  constexpr std::string_view kBlanks = " \t\n\v\f\r";
  for (skip_to(text.find_first_not_of(kBlanks)); text.starts_with('#');
       skip_to(text.find_first_not_of(kBlanks))) {
    skip_to(text.find_first_of("\r\n"));
  }
}

int take_number(std::string_view& text, std::string_view name, int least, int most) {
  skip_blanks(text);
  require(!text.empty(), kCutShort);
  const std::size_t digits = most == 1 ? 1 : text.size();  // a bitmap's digits need no blanks between them
  int value = -1;
  text.remove_prefix(std::from_chars(text.begin(), text.begin() + digits, value).ptr - text.begin());
  require(least <= value && value <= most, "the PNM image is damaged: {} must be a number from {} to {}",
          name, least, most);
  return value;
}

struct PnmImage {
  cv::Size size;
  int channels = 1;
  bool is_bitmap = false;
  bool is_text = false;
  int max_level = 1;
  std::string_view raster;

  int bits() const { return is_bitmap ? 1 : max_level > 255 ? 16 : 8; }
  Index row_values() const { return Index{size.width} * channels; }
  Index row_bytes() const { return (row_values() * bits() + 7) / 8; }

  cv::Mat levels() const {
    if (is_text) {
      cv::Mat_<std::uint16_t> values(size.height, row_values());
      std::string_view text = raster;
      for (std::uint16_t& value : values) value = take_number(text, "a level", 0, max_level);
      return values;
    }
    const cv::Mat bytes(size.height, row_bytes(), CV_8U, const_cast<char*>(raster.data()));
    return bits() == 8 ? bytes : unpack_bits(bytes, row_values(), bits());
  }

  StoredImage operator()() const {
    cv::Mat pixels;
    // In a bitmap, 1 is black.
    levels().reshape(channels).convertTo(pixels, CV_8U, is_bitmap ? -255 : 255.0 / max_level,
                                         is_bitmap ? 255 : 0);
    if (channels == 3) cv::cvtColor(pixels, pixels, cv::COLOR_RGB2BGR);
    return {pixels};
  }
};

PnmImage take_image(std::string_view& rest) {
  constexpr int kMaxSide = 1 << 28, kMaxLevel = 65535;
  const int kind = rest[1] - '1';
  rest.remove_prefix(2);
  PnmImage image{.channels = kind % 3 == 2 ? 3 : 1, .is_bitmap = kind % 3 == 0, .is_text = kind < 3};
  image.size.width = take_number(rest, "its width", 1, kMaxSide);
  image.size.height = take_number(rest, "its height", 1, kMaxSide);
  if (!image.is_bitmap) image.max_level = take_number(rest, "its level of white", 1, kMaxLevel);

  if (image.is_text) {
    image.raster = rest;
    for (Index left = image.row_values() * image.size.height; left > 0; --left) {
      take_number(rest, "a level", 0, image.max_level);
    }
  } else {
    image.raster = bytes_at(rest, 1, image.row_bytes() * image.size.height);  // after one blank
    rest.remove_prefix(1 + image.raster.size());
  }
  return image;
}

}  // namespace

bool starts_pnm(std::string_view file) {
  return file.size() > 2 && file[0] == 'P' && '1' <= file[1] && file[1] <= '6';
}

Pages open_pnm(std::string_view file) {
  Pages pages;
  for (; starts_pnm(file); skip_blanks(file)) {
    const PnmImage image = take_image(file);
    add_page(pages, {image.size.width, image.size.height, image});
  }
  return pages;
}

}  // namespace polyrope::image_formats
