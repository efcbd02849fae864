#include "image/formats/metadata.h"

#include "image/formats/bytes.h"

namespace polyrope::image_formats {
namespace {

/// XMP has it as an attribute, tiff:Orientation="6", or as an element, <tiff:Orientation>6<.
std::optional<Index> xmp_orientation(std::string_view xmp) {
  constexpr std::string_view kName = "tiff:Orientation";
  const std::size_t name = xmp.find(kName);
  if (name == xmp.npos) return {};
  const std::size_t digit = xmp.find_first_not_of("=\"'> \t\r\n", name + kName.size());
  if (digit == xmp.npos) return {};
  return xmp[digit] - '0';
}

}  // namespace

std::optional<Index> exif_tag(std::string_view block, Index tag) {
  constexpr Index kEntryBytes = 12;
  constexpr Index kShortType = 3;
  if (block.starts_with(kExifPrefix)) block.remove_prefix(kExifPrefix.size());
  if (block.empty()) return {};
  const std::endian order = block.starts_with("MM") ? std::endian::big : std::endian::little;
  const auto number = [&](Index at, Index size) { return number_at(block, at, size, order); };
  try {
    const Index directory = number(4, 4);
    // An entry is a tag, a type, a count, and the values if they fit in 4 bytes or else their offset.
    for (Index i = 0, entries = number(directory, 2); i < entries; ++i) {
      const Index entry = directory + 2 + i * kEntryBytes;
      if (number(entry, 2) != tag) continue;
      const Index size = number(entry + 2, 2) == kShortType ? 2 : 4;
      const bool in_place = size * number(entry + 4, 4) <= 4;
      return number(in_place ? entry + 8 : number(entry + 8, 4), size);
    }
    return {};
  } catch (const Error&) {
    return {};
  }
}

int orientation_of(std::string_view exif, std::string_view xmp) {
  constexpr Index kOrientationTag = 274;
  const Index value = exif_tag(exif, kOrientationTag).value_or(xmp_orientation(xmp).value_or(1));
  return 1 <= value && value <= 8 ? static_cast<int>(value) : 1;
}

}  // namespace polyrope::image_formats
