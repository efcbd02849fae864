#pragma once

#include <array>
#include <cstdint>

namespace polyrope {

/// How a model chooses the size of an image.
enum class Sizing {
  kArea,     ///< smart_resize: sides are multiples of patch x merge, and the area lies within the limits
  kTiles,    ///< the long side becomes `longest_side`, and the image is cut into squares of `tile`
  kUnknown,  ///< a text model, or a rule that polyrope lacks: give grids, not files
};

/// What Sizing::kArea first does to an image with a side shorter than one token, such as a line of text.
enum class ThinImages {
  kAsIs,             ///< nothing, as for Qwen and ERNIE
  kEnlargeTruncate,  ///< scales it until that side is one token, and truncates both sides, as for GLM
  kEnlargeRound,     ///< the same, but rounds the other side, as for PaddleOCR-VL
};

/// Bounds on an area in pixels: a processor's min_pixels and max_pixels.
struct PixelLimits {
  std::int64_t min = 3136;
  std::int64_t max = 12845056;

  bool operator==(const PixelLimits&) const = default;
};

/// How images and video frames are prepared, as in preprocessor_config.json. The defaults are Qwen2-VL's.
struct PictureSettings {
  Sizing sizing = Sizing::kArea;
  int patch = 14;          ///< pixels on a side of a patch (patch_size)
  int merge = 2;           ///< patches on a side of a token (merge_size)
  int temporal_patch = 2;  ///< frames in a step (temporal_patch_size)
  PixelLimits image_pixels;
  PixelLimits video_pixels;
  /// Whether `video_pixels` bounds all frames together, not each one, as for Qwen3-VL and GLM. Thin frames
  /// are then enlarged as by ThinImages::kEnlargeTruncate.
  bool video_pixels_total = false;
  std::array<double, 3> mean = {0.48145466, 0.4578275, 0.40821073};
  std::array<double, 3> std = {0.26862954, 0.26130258, 0.27577711};
  /// Pixels on a side of the vision encoder's attention window; 0 if it has none.
  int window = 0;
  /// With Sizing::kTiles, in pixels: the processor's max_image_size and size.
  int tile = 0;
  int longest_side = 0;
  bool split_into_tiles = true;  ///< if not, the whole image is squeezed into one tile
  ThinImages thin_images = ThinImages::kAsIs;
  /// How many frames a second, and how many at most, are taken from a video unless the caller says.
  double video_fps = 2;
  int video_max_frames = 768;

  /// Throws, naming the field, if a value is out of range.
  void validate() const;
  bool operator==(const PictureSettings&) const = default;
};

}  // namespace polyrope
