// Qwen3-VL: Qwen3's decoder, an encoder with learned positions and DeepStack, and timestamps in a video.
#include "vlm/models/chat_ml.h"
#include "vlm/models/family.h"

namespace polyrope::vlm {

Family qwen3_vl_family() {
  Family family = qwen2_vl_family();
  family.qkv_bias = false;
  family.block = qwen3_family().block;
  family.max_window_layers.reset();
  family.norms.epsilon = 1e-6F;
  family.usual_template = kChatMl;
  family.encoder.patch_bias = true;
  family.encoder.position_table = "pos_embed";
  family.encoder.block.mlp_inputs = {"mlp.linear_fc1"};
  family.encoder.block.mlp_output = "mlp.linear_fc2";
  family.encoder.merger = {{MergerStep::kNorm, {"merger.norm"}},
                           {MergerStep::kJoin},
                           {MergerStep::kMlp, {"merger.linear_fc1", "merger.linear_fc2"}}};
  family.encoder.deepstack_merger = {
      {MergerStep::kJoin}, {MergerStep::kNorm, {"norm"}}, {MergerStep::kMlp, {"linear_fc1", "linear_fc2"}}};
  family.encoder.defaults = {.depth = 27,
                             .mlp_width = 4304,
                             .positions = 2304,
                             .activation = "gelu_pytorch_tanh",
                             .deepstack_blocks = {8, 16, 24}};
  family.markup.timestamp = "<{:.1f} seconds>";
  return family;
}

}  // namespace polyrope::vlm
