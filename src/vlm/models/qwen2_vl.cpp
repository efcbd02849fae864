// Qwen2-VL: Qwen2's decoder with M-RoPE, and a vision encoder that takes images of any size.
#include "vlm/models/chat_ml.h"
#include "vlm/models/family.h"

namespace polyrope::vlm {

Family qwen2_vl_family() {
  return {.prefixes = {"model.language_model.", "model."},
          .qkv_bias = true,
          .max_window_layers = 80,
          .epsilon = 1e-5F,
          .usual_template = helpful_chat_ml(),
          .encoder = {.prefixes = {"model.visual.", "visual."},
                      .patch_projection = "patch_embed.proj",
                      .blocks = "blocks.",
                      .block = {"norm1", {"attn.qkv"}, "attn.proj", "norm2", {"mlp.fc1"}, "mlp.fc2"},
                      .merger = {"merger.ln_q", "merger.mlp.0", "merger.mlp.2"},
                      .defaults = {.depth = 32, .activation = "quick_gelu"}},
          .markup = {.open = "<|vision_start|>", .close = "<|vision_end|>"},
          .mark_units = MarkUnits::kThousandths};
}

}  // namespace polyrope::vlm
