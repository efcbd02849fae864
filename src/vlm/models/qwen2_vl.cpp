// Qwen2-VL: Qwen2's decoder with M-RoPE, and a vision encoder that takes images of any size.
#include "vlm/models/chat_ml.h"
#include "vlm/models/family.h"

namespace polyrope::vlm {

Family qwen2_vl_family() {
  return {.prefixes = {"model.language_model.", "model."},
          .norms = {.epsilon = 1e-5F},
          .qkv_bias = true,
          .max_window_layers = 80,
          .usual_template = helpful_chat_ml(),
          .encoder = {.prefixes = {"model.visual.", "visual."},
                      .patch_projection = "patch_embed.proj",
                      .blocks = "blocks.",
                      .block = {.mixer_norm = "norm1",
                                .qkv = {"attn.qkv"},
                                .mixer_output = "attn.proj",
                                .mlp_norm = "norm2",
                                .mlp_inputs = {"mlp.fc1"},
                                .mlp_output = "mlp.fc2",
                                .gated_mlp = false},
                      .merger = {{MergerStep::kNorm, {"merger.ln_q"}},
                                 {MergerStep::kJoin},
                                 {MergerStep::kMlp, {"merger.mlp.0", "merger.mlp.2"}}},
                      .defaults = {.depth = 32, .activation = "quick_gelu"}},
          .markup = {.open = "<|vision_start|>", .close = "<|vision_end|>"},
          .mark_units = MarkUnits::kThousandths};
}

}  // namespace polyrope::vlm
