// PaddleOCR-VL: Llama's decoder with M-RoPE, and a SigLIP vision encoder that also rotates. Of two prefixes,
// one is the released file's and the other is transformers'.
#include "vlm/models/family.h"

namespace polyrope::vlm {

Family paddleocr_vl_family() {
  return {.prefixes = {"model.language_model.", "model."},
          .norms = {.epsilon = 1e-5F},
          .encoder = {.prefixes = {"model.visual.vision_model.", "visual.vision_model."},
                      .patch_projection = "embeddings.patch_embedding",
                      .patch_bias = true,
                      .position_table = "embeddings.position_embedding",
                      .align_corners = false,
                      .blocks = "encoder.layers.",
                      .block = idefics3_family().encoder.block,
                      .final_norm = "post_layernorm",
                      .merger_prefixes = {"model.projector.", "mlp_AR."},
                      .merger = {{MergerStep::kLayerNorm, {"pre_norm"}},
                                 {MergerStep::kJoin},
                                 {MergerStep::kMlp, {"linear_1", "linear_2"}}},
                      .defaults = {.depth = 27,
                                   .mlp_width = 4304,
                                   .image_size = 384,
                                   .activation = "gelu_pytorch_tanh"}},
          .markup = {.open = "<|IMAGE_START|>", .close = "<|IMAGE_END|>", .takes_video = false}};
}

}  // namespace polyrope::vlm
