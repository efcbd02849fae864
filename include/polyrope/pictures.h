#pragma once

#include <array>
#include <cstdint>

namespace polyrope {

/// How a model chooses the size of a picture.
enum class Sizing {
  kArea,     ///< sides are multiples of patch x merge, and the area lies within the limits
  kTiles,    ///< the long side becomes `longest_side`, and the picture is cut into squares of `tile`
  kUnknown,  ///< a text model, or a rule that polyrope lacks: give grids, not files
};

/// Bounds on an area, in pixels.
struct PixelLimits {
  std::int64_t min = 3136;
  std::int64_t max = 12845056;

  bool operator==(const PixelLimits&) const = default;
};

/// How pictures and video frames are prepared. The defaults are those of Qwen2-VL.
struct PictureSettings {
  Sizing sizing = Sizing::kArea;
  int patch = 14;          ///< pixels on a side of a patch
  int merge = 2;           ///< patches on a side of a token
  int temporal_patch = 2;  ///< frames in a step
  PixelLimits image_pixels;
  PixelLimits video_pixels;
  /// Whether `video_pixels` bounds all frames together, not each one.
  bool video_pixels_total = false;
  std::array<double, 3> mean = {0.48145466, 0.4578275, 0.40821073};
  std::array<double, 3> std = {0.26862954, 0.26130258, 0.27577711};
  /// Pixels on a side of a tower's attention window; 0 if it has none.
  int window = 0;
  /// With Sizing::kTiles, in pixels.
  int tile = 0;
  int longest_side = 0;
  bool split_into_tiles = true;  ///< if not, the whole picture is squeezed into one

  /// Throws, naming the field, if a value is out of range.
  void validate() const;
  bool operator==(const PictureSettings&) const = default;
};

}  // namespace polyrope
