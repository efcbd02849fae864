#pragma once

#include <optional>
#include <string_view>

#include "polyrope/types.h"

namespace polyrope {

/// What must be known of an image's file before it is decoded. OpenCV 4.6 cannot tell the size without
/// decoding, drops the orientation when it keeps alpha, and pads a JPEG that is cut short without a word.
struct ImageHeader {
  Index width = 0;
  Index height = 0;
  /// The EXIF orientation, 1 to 8, that is left to apply after decoding.
  int orientation = 1;
  /// Whether the decoder gives colours already multiplied by their alpha.
  bool premultiplied = false;
  /// The level, as decoded, that a grey PNG declares transparent. The decoder gives no alpha for it.
  std::optional<Index> transparent_grey;
  /// Whether a fourth channel is only padding, which the decoder passes off as alpha.
  bool padded = false;
  /// The level of white as decoded, where the decoder does not stretch it to the type's largest.
  std::optional<Index> white;
};

/// Throws if the file is of no supported format, or is cut short.
ImageHeader read_image_header(std::string_view file);

}  // namespace polyrope
