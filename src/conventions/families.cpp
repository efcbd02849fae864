#include "conventions/families.h"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>

#include "base/require.h"

namespace polyrope {
namespace {

std::vector<Section> thw(int t, int h, int w) { return {{"t", t}, {"h", h}, {"w", w}}; }

constexpr GridPlacement kFrameByFrame = {.time = Time::kSeparate};
constexpr GridPlacement kRowByRow = {.rule = Rule::kPatches, .merge_order = false};
constexpr std::array kHalves = {0.5, 0.5, 0.5};
constexpr PictureSettings kWindowedImages = {.window = 112};
constexpr PictureSettings kQwen3Images = {.patch = 16,
                                          .image_pixels = {65536, 16777216},
                                          .video_pixels = {4096, 25165824},
                                          .video_pixels_total = true,
                                          .mean = kHalves,
                                          .std = kHalves};
constexpr PictureSettings kGlmImages = {.image_pixels = {6272, 4816896},
                                        .video_pixels = {12544, 47040000},
                                        .video_pixels_total = true,
                                        .thin_images = ThinImages::kEnlargeTruncate};

PictureSettings patches_only(int patch, int merge) {
  return {.sizing = Sizing::kUnknown, .patch = patch, .merge = merge, .temporal_patch = 1};
}

std::vector<Family> qwen_families() {
  const LanguageFacts qwen2{.hidden_size = 8192, .heads = 64, .base = 1e6, .sections = thw(16, 24, 24)};
  LanguageFacts qwen2_5 = qwen2;
  qwen2_5.placement.video = {.time = Time::kSeconds, .rate = 4, .whole_times = true};
  const LanguageFacts qwen3{.head_dim = 128,
                            .base = 5e5,
                            .length = 128000,
                            .sections = thw(24, 20, 20),
                            .order = Order::kInterleaved,
                            .placement = {.video = kFrameByFrame}};
  LanguageFacts qwen3_moe = qwen3;
  qwen3_moe.hidden_size = 2048;
  qwen3_moe.heads = 16;
  qwen3_moe.head_dim = 0;
  const LanguageFacts qwen3_5{.head_dim = 256,
                              .layers = 32,
                              .partial = 0.25,
                              .sections = thw(11, 11, 10),
                              .order = Order::kInterleaved,
                              .placement = {.video = kFrameByFrame},
                              .quirk = Quirk::kHybrid};
  LanguageFacts qwen3_5_moe = qwen3_5;
  qwen3_5_moe.layers = 40;
  const LanguageFacts omni2_5{
      .hidden_size = 3584,
      .heads = 28,
      .base = 1e6,
      .sections = thw(16, 24, 24),
      .placement = {.video = {.time = Time::kSeconds, .rate = 25, .whole_times = true},
                    .sound = Sound::kChunks}};
  const LanguageFacts omni3{
      .hidden_size = 2048,
      .heads = 28,
      .base = 1e6,
      .sections = thw(24, 20, 20),
      .order = Order::kInterleaved,
      .placement = {.video = {.time = Time::kSeconds, .rate = 25}, .sound = Sound::kByTime}};

  const EncoderFacts encoder2_5{.width = 3584};
  const EncoderFacts encoder3{.width = 1152};
  const auto family = [](std::vector<std::string_view> types, const LanguageFacts& language,
                         const EncoderFacts& encoder, const PictureSettings& images) {
    return Family{.types = std::move(types), .language = language, .encoder = encoder, .images = images};
  };
  return {
      family({"qwen2_vl", "qwen2_vl_text"}, qwen2, {.width_key = "embed_dim"}, {}),
      family({"qwen2_5_vl", "qwen2_5_vl_text"}, qwen2_5, encoder2_5, kWindowedImages),
      family({"qwen3_vl", "qwen3_vl_text"}, qwen3, encoder3, kQwen3Images),
      family({"qwen3_vl_moe", "qwen3_vl_moe_text"}, qwen3_moe, encoder3, kQwen3Images),
      family({"qwen3_5", "qwen3_5_text"}, qwen3_5, encoder3, kQwen3Images),
      family({"qwen3_5_moe", "qwen3_5_moe_text"}, qwen3_5_moe, encoder3, kQwen3Images),
      family({"qwen2_5_omni", "qwen2_5_omni_thinker"}, omni2_5, encoder2_5, kWindowedImages),
      family({"qwen3_omni_moe", "qwen3_omni_moe_thinker"}, omni3, encoder3,
             {.patch = 16, .mean = kHalves, .std = kHalves}),
  };
}

std::vector<Family> other_multi_axis_families() {
  const Placement by_frame{.video = kFrameByFrame};
  const EncoderFacts glm_encoder{.width = 1536, .heads = 12};
  return {
      {.types = {"glm4v", "glm4v_text"},
       .language =
           {{.partial = 1, .pairing = Pairing::kAdjacent, .sections = thw(8, 12, 12), .placement = by_frame}},
       .encoder = glm_encoder,
       .images = kGlmImages,
       .limits_count_frames = true},
      {.types = {"glm4v_moe", "glm4v_moe_text"},
       .language = {{.heads = 96,
                     .length = 65536,
                     .partial = 0.5,
                     .sections = thw(8, 12, 12),
                     .placement = by_frame}},
       .encoder = glm_encoder,
       .images = kGlmImages,
       .limits_count_frames = true},
      {.types = {"glm_ocr", "glm_ocr_text"},
       .language = {{.hidden_size = 1024,
                     .heads = 16,
                     .length = 131072,
                     .partial = 1,
                     .pairing = Pairing::kAdjacent,
                     .sections = thw(8, 12, 12),
                     .placement = by_frame}},
       .encoder = {{.width = 1024}},
       .images = kGlmImages,
       .limits_count_frames = true},
      {.types = {"ernie4_5_vl_moe", "ernie4_5_vl_moe_text", "ernie4_5_moe_vl"},
       .language = {{.hidden_size = 2560,
                     .heads = 20,
                     .base = 5e5,
                     .length = 131072,
                     .pairing = Pairing::kAdjacent,
                     .sections = {{"h", 22}, {"w", 22}, {"t", 20}},
                     .order = Order::kSlowestLast}},
       .encoder = EncoderFacts{},
       .images = {.image_pixels = {3136, 4842768}, .video_pixels = {234416, 937664}}},
      {.types = {"paddleocr_vl", "paddleocr_vl_text"},
       .language = {{.head_dim = 128, .base = 5e5, .length = 131072, .sections = thw(16, 24, 24)}},
       .encoder = {{.width = 1152, .patches = kRowByRow}},
       .images = {.temporal_patch = 1,
                  .image_pixels = {147384, 2822400},
                  .mean = kHalves,
                  .std = kHalves,
                  .thin_images = ThinImages::kEnlargeRound}},
  };
}

// Vision encoders beside a 1-D language model, or on their own.
std::vector<Family> encoder_families() {
  const EncoderFacts pixtral{.width = 1024, .ladder = Ladder::kStaggered, .patches = kRowByRow};
  return {
      {.types = {"mistral3"}, .text_type = "mistral", .encoder = pixtral, .images = patches_only(14, 2)},
      {.types = {"llava"},
       .text_type = "llama",
       .may_be_flat = true,
       .vision_type = "pixtral",
       .encoder = pixtral,
       .images = patches_only(16, 1)},
      {.types = {"pixtral"}, .encoder = pixtral, .images = patches_only(16, 1)},
      {.types = {"llama4"},
       .text_type = "llama4_text",
       .encoder = {{.width = 768,
                    .columns_first = true,
                    .pairing = Pairing::kAdjacent,
                    .patches = {.rule = Rule::kPatches, .merge_order = false, .origin = 1}}},
       .images = patches_only(14, 2)},
      {.types = {"gemma3"}, .text_type = "gemma3_text"},
      {.types = {"gemma4"},
       .text_type = "gemma4_text",
       .encoder = {{.head_dim = 64,
                    .base = 100,
                    .columns_first = true,
                    .pairing = Pairing::kHalfPerAxis,
                    .patches = kRowByRow,
                    .unscaled_scores = true}},
       .images = patches_only(16, 3)},
      {.types = {"kimi_k25"},
       .text_type = "deepseek_v3",
       .encoder =
           {{.width = 1152, .columns_first = true, .order = Order::kInterleaved, .patches = kRowByRow}},
       .images = patches_only(14, 2)},
      {.types = {"dinov3_vit"},
       .encoder = {{.width = 384,
                    .heads = 6,
                    .base = 100,
                    .top_frequency = 2 * std::numbers::pi,
                    .patches = {.rule = Rule::kUnitPatches, .merge_order = false}}},
       .images = patches_only(16, 1)},
      {.types = {"idefics3", "smolvlm"},
       .text_type = "llama",
       .encoder = {{.width = 1152, .rotates = false}},
       .images = {.sizing = Sizing::kTiles,
                  .patch = 32,
                  .temporal_patch = 1,
                  .mean = kHalves,
                  .std = kHalves,
                  .tile = 364,
                  .longest_side = 1456,
                  .video_fps = 1,
                  .video_max_frames = 64}},
  };
}

}  // namespace

const std::vector<Family>& families() {
  static const std::vector<Family> all = [] {
    std::vector<Family> joined;
    for (const auto& part : {text_families(), wrapper_families(), qwen_families(),
                             other_multi_axis_families(), encoder_families()}) {
      joined.insert(joined.end(), part.begin(), part.end());
    }
    return joined;
  }();
  return all;
}

const Family& family_of(const std::string& model_type) {
  require(!model_type.starts_with("hunyuan_vl"),
          "{} (HunyuanVL) is not supported: the two channels of a pair follow different axes, which is no "
          "rotation",
          model_type);
  require(model_type != "vjepa2",
          "vjepa2 (V-JEPA 2) is not supported: the two channels of a pair have different frequencies, which "
          "is no rotation");
  std::vector<std::string_view> supported;
  for (const Family& family : families()) {
    if (std::ranges::contains(family.types, model_type)) return family;
    supported.push_back(family.types.front());
  }
  fail("the model_type \"{}\" is not supported. Write its convention in JSON, or use one of {}", model_type,
       fmt::join(supported, ", "));
}

}  // namespace polyrope
