#include "image/formats/heif_transforms.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "image/formats/pixels.h"

namespace polyrope::image_formats {
namespace {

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
    require(kept.start < kept.end, "the HEIC or AVIF image is damaged: its crop is empty");
    return kept;
  };
  return image(range(1, image.rows), range(0, image.cols)).clone();
}

}  // namespace

HeifTransforms::HeifTransforms(std::string& file) {
  const std::vector<HeifBox> meta = meta_boxes(file);
  // An image that is derived from others, but for a grid, needs their transforms too. Leave those to libheif.
  const std::string_view items = find_box(meta, "iinf").body;
  if (items.contains("iden") || items.contains("iovl")) return;

  const std::vector<HeifBox> iprp = boxes_in(find_box(meta, "iprp").body);
  const std::vector<HeifBox> properties = boxes_in(find_box(iprp, "ipco").body);
  for (const auto& [type, body, whole] : iprp) {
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
  for (const auto& [type, body, whole] : own->second) {
    const Index mode = big_endian(body, 0, 1);
    image = type == "clap" ? clean_aperture(image, body)
                           : upright(image, type == "irot" ? kRotations[mode & 3] : kMirrorings[mode & 1]);
  }
  return image;
}

}  // namespace polyrope::image_formats
