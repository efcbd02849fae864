#include "image/formats/heif_transforms.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "image/formats/bytes.h"
#include "image/formats/pixels.h"

namespace polyrope::image_formats {
namespace {

Index big_endian(std::string_view bytes, Index at, Index size) {
  return number_at(bytes, at, size, std::endian::big);
}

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
  const HeifBox box{bytes_at(rest, 4, 4), bytes_at(rest, header, size - header)};
  rest.remove_prefix(size);
  return box;
}

std::string_view find_box(std::string_view boxes, std::string_view type) {
  while (!boxes.empty()) {
    if (const HeifBox box = take_box(boxes); box.type == type) return box.body;
  }
  fail("the HEIC or AVIF image is damaged: it has no {} box", type);
}

bool is_transform(const HeifBox& box) {
  return box.type == "clap" || box.type == "irot" || box.type == "imir";
}

/// `clap` holds four fractions: the width, the height, and how far the centre lies from the image's.
cv::Mat clean_aperture(const cv::Mat& image, std::string_view clap) {
  const auto fraction = [&](Index index) {
    const auto numerator = static_cast<std::int32_t>(big_endian(clap, 8 * index, 4));
    return numerator / std::max<double>(big_endian(clap, 8 * index + 4, 4), 1);
  };
  const auto range = [&](Index axis, int side) {
    const double first = std::floor(fraction(2 + axis) + (side - fraction(axis)) / 2);
    const double end = first + std::round(fraction(axis));
    const cv::Range kept(std::clamp<double>(first, 0, side), std::clamp<double>(end, 0, side));
    require(kept.size() > 0, "the HEIC or AVIF image is damaged: its crop is empty");
    return kept;
  };
  return image(range(1, image.rows), range(0, image.cols)).clone();
}

}  // namespace

HeifTransforms::HeifTransforms(std::string& file) {
  std::string_view meta = find_box(file, "meta");
  meta = bytes_at(meta, 4, std::ssize(meta) - 4);  // after its version and flags
  // An image that is derived from others, but for a grid, needs their transforms too. Leave those to libheif.
  const std::string_view items = find_box(meta, "iinf");
  if (items.find("iden") != items.npos || items.find("iovl") != items.npos) return;

  const std::string_view iprp = find_box(meta, "iprp");
  std::vector<HeifBox> properties;
  for (std::string_view rest = find_box(iprp, "ipco"); !rest.empty();) properties.push_back(take_box(rest));
  for (std::string_view rest = iprp; !rest.empty();) {
    const auto [type, body] = take_box(rest);
    if (type == "ipma") take_transforms({file.data() + (body.data() - file.data()), body.size()}, properties);
  }
}

void HeifTransforms::take_transforms(std::span<char> ipma, const std::vector<HeifBox>& properties) {
  constexpr std::size_t kMaxTransforms = 3;
  Index at = 0;
  const auto next = [&](Index size) {
    return big_endian({ipma.data(), ipma.size()}, std::exchange(at, at + size), size);
  };
  const Index id_bytes = next(1) == 0 ? 2 : 4;           // by the version
  const Index index_bytes = (next(3) & 1) == 0 ? 1 : 2;  // by the flags
  for (Index items = next(4); items > 0; --items) {
    const Index item = next(id_bytes);
    const Index count = next(1);
    char* kept = ipma.data() + at;
    for (Index i = 0; i < count; ++i) {
      // Properties are counted from 1, and 0 stands for none. The highest bit is a flag.
      const Index index = next(index_bytes) & (index_bytes == 1 ? 0x7F : 0x7FFF);
      if (0 < index && index <= std::ssize(properties) && is_transform(properties[index - 1])) {
        require(transforms_[item].size() < kMaxTransforms,
                "the HEIC or AVIF image is damaged: it repeats a transform");
        transforms_[item].push_back(properties[index - 1]);
      } else {
        std::memmove(kept, ipma.data() + at - index_bytes, index_bytes);
        kept += index_bytes;
      }
    }
    std::fill(kept, ipma.data() + at, 0);  // libheif stops at the first 0, so the others have moved up
  }
}

cv::Mat HeifTransforms::apply(Index item, cv::Mat image) const {
  // As EXIF orientations: anticlockwise quarter turns, and mirroring top to bottom or left to right.
  constexpr std::array kRotations{1, 8, 3, 6};
  constexpr std::array kMirrorings{4, 2};
  const auto own = transforms_.find(item);
  if (own == transforms_.end()) return image;
  for (const auto& [type, body] : own->second) {
    const Index mode = big_endian(body, 0, 1);
    image = type == "clap" ? clean_aperture(image, body)
                           : upright(image, type == "irot" ? kRotations[mode & 3] : kMirrorings[mode & 1]);
  }
  return image;
}

}  // namespace polyrope::image_formats
