// The settings of a checkpoint's image and video processors.
#include <cmath>

#include "base/json_file.h"
#include "conventions/checkpoint.h"
#include "conventions/own_json.h"

namespace polyrope {
namespace {

// In Qwen-style processors, shortest_edge and longest_edge are areas in pixels, despite their names.
PixelLimits read_limits(const Field& processor, const PixelLimits& usual) {
  const Field size = processor["size"];
  return {(processor["min_pixels"] | size["shortest_edge"] | size["min_pixels"]).value_or(usual.min),
          (processor["max_pixels"] | size["longest_edge"] | size["max_pixels"]).value_or(usual.max)};
}

bool prepares_as_usual(const Field& processor, Sizing sizing) {
  constexpr int kLanczos = 1;  // Pillow's numbers
  constexpr int kBicubic = 3;
  const int filter = sizing == Sizing::kTiles ? kLanczos : kBicubic;
  return processor["do_resize"].value_or(true) && processor["do_rescale"].value_or(true) &&
         processor["resample"].value_or(filter) == filter &&
         std::abs(255 * processor["rescale_factor"].value_or(1.0 / 255) - 1) < 1e-6;
}

// SmolVLM2's frame rate and frame limit. Its video_sampling block wins over a video processor's own keys.
void read_video_sampling(const Field& processor, PictureSettings& settings) {
  const Field sampling = processor["video_sampling"];
  settings.video_fps = (sampling["fps"] | processor["fps"]).value_or(settings.video_fps);
  settings.video_max_frames =
      (sampling["max_frames"] | processor["num_frames"]).value_or(settings.video_max_frames);
}

// The image processor's pixel limits serve video too, unless the video processor has its own.
void read_image_processor(const Field& processor, const Family& family, PictureSettings& settings) {
  if (settings.sizing == Sizing::kUnknown) return;
  const auto agrees = [&](std::string_view key, int value) {
    processor[key].expect(processor[key].value_or(value) == value,
                          fmt::format("{}, as in config.json", value));
  };
  agrees("patch_size", settings.patch);
  agrees("merge_size", settings.merge);
  if (processor["image_mean"]) settings.mean = read_channels(processor["image_mean"]);
  if (processor["image_std"]) settings.std = read_channels(processor["image_std"]);
  if (!processor["do_normalize"].value_or(true)) {
    settings.mean = {0, 0, 0};
    settings.std = {1, 1, 1};
  }
  if (settings.sizing == Sizing::kTiles) {
    settings.tile = processor["max_image_size"]["longest_edge"].value_or(settings.tile);
    settings.longest_side = processor["size"]["longest_edge"].value_or(settings.longest_side);
    settings.split_into_tiles = processor["do_image_splitting"].value_or(true);
    read_video_sampling(processor, settings);
  } else {
    const int frames = family.limits_count_frames ? settings.temporal_patch : 1;
    const PixelLimits limits =
        read_limits(processor, {settings.image_pixels.min * frames, settings.image_pixels.max * frames});
    settings.image_pixels = {limits.min / frames, limits.max / frames};
    settings.video_pixels = read_limits(processor, settings.video_pixels);
  }
  if (!prepares_as_usual(processor, settings.sizing)) settings.sizing = Sizing::kUnknown;
}

void read_video_processor(const Field& processor, PictureSettings& settings) {
  if (settings.sizing == Sizing::kArea) settings.video_pixels = read_limits(processor, settings.video_pixels);
  if (settings.sizing == Sizing::kTiles) read_video_sampling(processor, settings);
}

// A processor has a file of its own or, in newer checkpoints, a block in processor_config.json, which wins.
template <class Read>
void read_processor(const std::filesystem::path& folder, std::string_view block, std::string_view file,
                    Read read) {
  bool found = false;
  if (is_regular_file(folder / "processor_config.json")) {
    read_json(folder / "processor_config.json", [&](const nlohmann::json& all) {
      const Field own = Field(all)[block];
      found = own.is_object();
      if (found) read(own);
    });
  }
  if (found || !is_regular_file(folder / file)) return;
  read_json(folder / file, [&](const nlohmann::json& own) { read(Field(own)); });
}

}  // namespace

bool has_image_processor(const std::filesystem::path& folder) {
  bool found = false;
  read_processor(folder, "image_processor", "preprocessor_config.json",
                 [&](const Field& processor) { found = !processor.keys().empty(); });
  return found;
}

void read_processors(const std::filesystem::path& folder, const Family& family, PictureSettings& settings) {
  if (settings.sizing == Sizing::kUnknown) return;
  read_processor(folder, "image_processor", "preprocessor_config.json", [&](const Field& processor) {
    read_image_processor(processor, family, settings);
    settings.validate();
  });
  read_processor(folder, "video_processor", "video_preprocessor_config.json", [&](const Field& processor) {
    read_video_processor(processor, settings);
    settings.validate();
  });
}

}  // namespace polyrope
