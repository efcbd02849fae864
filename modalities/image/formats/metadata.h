#pragma once

#include <optional>
#include <string_view>

#include "polyrope/types.h"

namespace polyrope::image_formats {

inline constexpr std::string_view kExifPrefix{"Exif\0\0", 6};

/// The first value of a tag in the first directory of an EXIF block, or of any block in TIFF's structure.
/// A damaged block has no tags, as in viewers.
std::optional<Index> exif_tag(std::string_view block, Index tag);

/// The orientation, 1 to 8, that an EXIF block states or, failing that, an XMP packet. Either may be empty.
int orientation_of(std::string_view exif, std::string_view xmp);

}  // namespace polyrope::image_formats
