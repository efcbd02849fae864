#include <cmath>
#include <cstdint>

#include "base/bounds.h"
#include "conventions/checkpoint.h"
#include "conventions/own_json.h"

namespace polyrope {
namespace {

void read_patching(const Field& model, const Field& vision, PictureSettings& pictures) {
  pictures.patch = vision["patch_size"].value_or(pictures.patch);
  pictures.temporal_patch = vision["temporal_patch_size"].value_or(pictures.temporal_patch);
  const Field merge = vision["spatial_merge_size"] | vision["pooling_kernel_size"] |
                      model["spatial_merge_size"] | model["scale_factor"];
  pictures.merge = merge.value_or(pictures.merge);
  if (pictures.window > 0) pictures.window = vision["window_size"].value_or(pictures.window);
  if (pictures.sizing == Sizing::kTiles && vision["image_size"]) {
    pictures.tile = vision["image_size"].as<std::int16_t>();
    pictures.longest_side = 4 * pictures.tile;
  }
}

void read_tower(const Field& vision, const TowerFacts& facts, Convention& convention) {
  const Field block = rope_block(vision);
  const std::string type = rope_type(block);
  require(type == "default" || type == "axial",
          "{} has the type \"{}\", but a vision tower is default or axial", block, type);
  block.allow_only({"rope_type", "type", "rope_theta"});
  const int heads = (vision["num_heads"] | vision["num_attention_heads"]).value_or(facts.heads);
  require_positive("the tower's number of heads", heads);
  const int width = vision[facts.width_key].value_or(facts.width);
  const int head_dim = vision["head_dim"].value_or(facts.head_dim > 0 ? facts.head_dim : width / heads);
  require(head_dim % 4 == 0, "the tower's heads have {} channels, but two axes need a multiple of 4",
          head_dim);

  convention.rotary = {.head_dim = head_dim,
                       .base = (block["rope_theta"] | vision["rope_theta"]).value_or(facts.base),
                       .sections = {{"h", head_dim / 4}, {"w", head_dim / 4}},
                       .order = facts.order,
                       .ladder = facts.ladder,
                       .pairing = facts.pairing,
                       .axes = {"h", "w"},
                       .top_frequency = facts.top_frequency};
  if (facts.columns_first) std::swap(convention.rotary.sections[0], convention.rotary.sections[1]);
  if (facts.unscaled_scores) convention.score_gain = std::sqrt(head_dim);
  GridPlacement patches = facts.patches;
  patches.merge = convention.pictures.merge;
  convention.placement = {.image = patches, .video = patches, .text_stride = 0};
  convention.layer_count = (vision["depth"] | vision["num_hidden_layers"]).value_or(0);
}

const LanguageFacts& language_of(const Family& family, const Field& text) {
  if (family.language) return *family.language;
  text.expect(text.is_object(), "the language model's settings");
  const std::string type = text["model_type"].value_or(std::string(family.text_type));
  const Family& inner = family_of(type);
  require(inner.language.has_value(), "{} is \"{}\", which is no language model", text["model_type"], type);
  return *inner.language;
}

// For Qwen and its kin the two "edges" are areas.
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

}  // namespace

Convention read_config(const Field& config, Tower tower) {
  const auto type = config["model_type"].as<std::string>();
  const Family& family = family_of(type);
  const Field model = config["thinker_config"] | config;
  const bool has_language = family.language || !family.text_type.empty();
  const Field vision = has_language ? model["vision_config"] : model;
  if (!family.vision_type.empty()) {
    const Field named = vision["model_type"];
    named.expect(named.value_or<std::string>("") == family.vision_type,
                 fmt::format("\"{}\", the only tower of {} that is supported", family.vision_type, type));
  }

  Convention convention{.name = type, .scaling = {.type = Scaling::kNone}, .pictures = family.pictures};
  read_patching(model, vision, convention.pictures);
  if (tower == Tower::kVision || !has_language) {
    require(family.tower.has_value(), "{} has no vision tower with rotary positions", type);
    read_tower(vision, *family.tower, convention);
    return convention;
  }

  const Field text = model["text_config"] | model;
  const LanguageFacts& facts = language_of(family, model["text_config"]);
  read_language(text, facts, convention);
  Placement& placement = convention.placement = facts.placement;
  if (placement.video.time == Time::kSeconds) {
    placement.video.rate =
        (model["position_id_per_seconds"] | vision["tokens_per_second"]).value_or(placement.video.rate);
  }
  if (placement.sound == Sound::kChunks) {
    placement.chunk_seconds = model["seconds_per_chunk"].value_or(placement.chunk_seconds);
  }
  return convention;
}

void read_image_processor(const Field& processor, const Family& family, PictureSettings& pictures) {
  if (pictures.sizing == Sizing::kUnknown) return;
  const auto agrees = [&](std::string_view key, int value) {
    processor[key].expect(processor[key].value_or(value) == value,
                          fmt::format("{}, as in config.json", value));
  };
  agrees("patch_size", pictures.patch);
  agrees("merge_size", pictures.merge);
  if (processor["image_mean"]) pictures.mean = read_channels(processor["image_mean"]);
  if (processor["image_std"]) pictures.std = read_channels(processor["image_std"]);
  if (!processor["do_normalize"].value_or(true)) {
    pictures.mean = {0, 0, 0};
    pictures.std = {1, 1, 1};
  }
  if (pictures.sizing == Sizing::kTiles) {
    pictures.tile = processor["max_image_size"]["longest_edge"].value_or(pictures.tile);
    pictures.longest_side = processor["size"]["longest_edge"].value_or(pictures.longest_side);
    pictures.split_into_tiles = processor["do_image_splitting"].value_or(true);
  } else {
    const int frames = family.limits_count_frames ? pictures.temporal_patch : 1;
    const PixelLimits limits =
        read_limits(processor, {pictures.image_pixels.min * frames, pictures.image_pixels.max * frames});
    pictures.image_pixels = {limits.min / frames, limits.max / frames};
    pictures.video_pixels = read_limits(processor, pictures.video_pixels);
  }
  if (!prepares_as_usual(processor, pictures.sizing)) pictures.sizing = Sizing::kUnknown;
}

void read_video_processor(const Field& processor, PictureSettings& pictures) {
  if (pictures.sizing == Sizing::kArea) pictures.video_pixels = read_limits(processor, pictures.video_pixels);
}

}  // namespace polyrope
