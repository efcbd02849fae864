#include <cmath>
#include <cstdint>

#include "conventions/checkpoint.h"
#include "conventions/rope_source.h"

namespace polyrope {
namespace {

void read_patching(const Field& model, const Field& vision, PictureSettings& settings) {
  settings.patch = vision["patch_size"].value_or(settings.patch);
  // PaddleOCR-VL's config states 2, though its patches have one frame.
  if (settings.temporal_patch > 1)
    settings.temporal_patch = vision["temporal_patch_size"].value_or(settings.temporal_patch);
  const Field merge = vision["spatial_merge_size"] | vision["pooling_kernel_size"] |
                      model["spatial_merge_size"] | model["scale_factor"];
  settings.merge = merge.value_or(settings.merge);
  if (settings.window > 0) settings.window = vision["window_size"].value_or(settings.window);
  if (settings.sizing == Sizing::kTiles && vision["image_size"]) {
    settings.tile = vision["image_size"].as<std::int16_t>();
    settings.longest_side = 4 * settings.tile;
  }
}

void read_encoder(const Field& vision, const EncoderFacts& facts, Convention& convention) {
  const Field block = rope_block(vision);
  const StackSizes sizes = encoder_sizes(vision, facts);
  const int head_dim = sizes.head_dim;
  require(head_dim % 4 == 0, "the vision encoder's heads have {} channels, but two axes need a multiple of 4",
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
  convention.layer_count = sizes.layers;
  require_nothing_unread_in_encoder(vision, convention);
  note_unread_scores(vision, Quirk::kNone, convention);
}

}  // namespace

Convention read_config(const Field& document, Tower part) {
  const ModelConfig config(document);
  const auto& [type, family, model, text, vision] = config;
  if (part == Tower::kVision && !family.vision_type.empty()) {
    const Field named = vision["model_type"];
    named.expect(
        named.value_or<std::string>("") == family.vision_type,
        fmt::format("\"{}\", the only vision encoder of {} that is supported", family.vision_type, type));
  }

  Convention convention{.name = type, .scaling = {.type = Scaling::kNone}, .pictures = family.images};
  if (family.encoder) read_patching(model, vision, convention.pictures);
  if (part == Tower::kVision || !family.has_language()) {
    require(family.encoder && family.encoder->rotates, "{} has no vision encoder with rotary positions",
            type);
    read_encoder(vision, *family.encoder, convention);
    return convention;
  }

  const LanguageFacts& facts = *config.language_family().language;
  read_language(document, config, facts, convention);
  Placement& placement = convention.placement = facts.placement;
  // A wrapper gives its decoder 1-D positions, even if that could take three axes.
  if (!family.language && !facts.sections.empty()) placement.image = placement.video = {.rule = Rule::kFlat};
  if (placement.video.time == Time::kSeconds) {
    placement.video.rate =
        (model["position_id_per_seconds"] | vision["tokens_per_second"]).value_or(placement.video.rate);
  }
  if (placement.sound == Sound::kChunks) {
    placement.chunk_seconds = model["seconds_per_chunk"].value_or(placement.chunk_seconds);
  }
  return convention;
}

}  // namespace polyrope
