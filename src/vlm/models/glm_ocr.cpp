// GLM-OCR: a decoder with a norm before and after each branch, and a vision encoder with QK norm.
#include "vlm/models/family.h"

namespace polyrope::vlm {

Family glm_ocr_family() {
  constexpr NormStyle kNorms{.epsilon = 1e-5F};
  return {.prefixes = {"model.language_model."},
          .block = {.mlp_inputs = {"mlp.gate_up_proj"},
                    .mixer_post_norm = "post_self_attn_layernorm",
                    .mlp_post_norm = "post_mlp_layernorm"},
          .norms = kNorms,
          .encoder = {.prefixes = {"model.visual."},
                      .patch_projection = "patch_embed.proj",
                      .patch_bias = true,
                      .blocks = "blocks.",
                      .block = {.mixer_norm = "norm1",
                                .qkv = {"attn.qkv"},
                                .mixer_output = "attn.proj",
                                .mlp_norm = "norm2",
                                .query_norm = "attn.q_norm",
                                .key_norm = "attn.k_norm"},
                      .norms = kNorms,
                      .final_norm = "post_layernorm",
                      .merger = {{MergerStep::kJoinChannelsFirst},
                                 {MergerStep::kProjection, {"downsample"}},
                                 {.kind = MergerStep::kProjection, .modules = {"merger.proj"}, .bias = false},
                                 {MergerStep::kLayerNorm, {"merger.post_projection_norm"}},
                                 {MergerStep::kGelu},
                                 {.kind = MergerStep::kGatedMlp,
                                  .modules = {"merger.gate_proj", "merger.up_proj", "merger.down_proj"},
                                  .bias = false}},
                      .defaults = {.depth = 24, .mlp_width = 4096, .activation = "silu"}},
          .markup = {.open = "<|begin_of_image|>", .close = "<|end_of_image|>", .takes_video = false}};
}

}  // namespace polyrope::vlm
