#include "image/formats/heif_boxes.h"

#include <algorithm>

namespace polyrope::image_formats {
namespace {

/// Takes the first box off `rest`.
HeifBox take_box(std::string_view& rest) {
  constexpr Index kToTheEnd = 0, kSizeFollows = 1;
  Index size = big_endian(rest, 0, 4);
  const Index header = size == kSizeFollows ? 16 : 8;
  if (size == kSizeFollows) {
    size = big_endian(rest, 12, 4);  // the low half of 64 bits, since a file has less than 2 GiB
  } else if (size == kToTheEnd) {
    size = std::ssize(rest);
  }
  const HeifBox box{bytes_at(rest, 4, 4), bytes_at(rest, header, size - header), bytes_at(rest, 0, size)};
  rest.remove_prefix(size);
  return box;
}

}  // namespace

std::vector<HeifBox> boxes_in(std::string_view bytes, Index skipped) {
  constexpr std::size_t kMaxBoxes = 1 << 16;
  std::vector<HeifBox> boxes;
  for (bytes = bytes_at(bytes, skipped, std::ssize(bytes) - skipped); !bytes.empty();) {
    require(boxes.size() < kMaxBoxes, "the HEIC or AVIF image is damaged: a list has over {} entries",
            kMaxBoxes);
    boxes.push_back(take_box(bytes));
  }
  return boxes;
}

std::vector<HeifBox> meta_boxes(std::string_view file) {
  // Phones append data of their own, so what follows `meta` need not be boxes.
  while (!file.empty()) {
    if (const HeifBox box = take_box(file); box.type == "meta") {
      return boxes_in(box.body, 4);  // after its version and flags
    }
  }
  fail("the HEIC or AVIF image is damaged: it has no meta box");
}

HeifBox find_box(const std::vector<HeifBox>& boxes, std::string_view type) {
  const auto box = std::ranges::find(boxes, type, &HeifBox::type);
  require(box != boxes.end(), "the HEIC or AVIF image is damaged: it has no {} box", type);
  return *box;
}

}  // namespace polyrope::image_formats
