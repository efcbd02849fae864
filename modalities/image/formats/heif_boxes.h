#pragma once

#include <string_view>
#include <vector>

#include "image/formats/bytes.h"

namespace polyrope::image_formats {

/// A HEIF file is a tree of boxes, each with a size, a type and a body.
struct HeifBox {
  std::string_view type;
  std::string_view body;
  /// The header and the body.
  std::string_view whole;
};

inline Index big_endian(std::string_view bytes, Index at, Index size) {
  return number_at(bytes, at, size, std::endian::big);
}

/// The boxes that follow one another in `bytes`, after the first `skipped` bytes.
std::vector<HeifBox> boxes_in(std::string_view bytes, Index skipped = 0);

/// The boxes in a file's `meta` box. They describe its items: images, tiles, thumbnails and metadata.
std::vector<HeifBox> meta_boxes(std::string_view file);

/// The first box of a type. Throws if there is none.
HeifBox find_box(const std::vector<HeifBox>& boxes, std::string_view type);

}  // namespace polyrope::image_formats
