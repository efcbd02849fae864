#include "vlm/models/family.h"

#include <fmt/format.h>

#include "base/require.h"
#include "vlm/models/builtin_templates.h"

namespace polyrope::vlm {
namespace {

Family qwen2_vl() {
  return {.prefixes = {"model.language_model.", "model."},
          .qkv_bias = true,
          .max_window_layers = 80,
          .epsilon = 1e-5F,
          .usual_template = helpful_chat_ml(),
          .tower = {.prefixes = {"model.visual.", "visual."},
                    .patch_projection = "patch_embed.proj",
                    .blocks = "blocks.",
                    .block = {"norm1", {"attn.qkv"}, "attn.proj", "norm2", {"mlp.fc1"}, "mlp.fc2"},
                    .merger = {"merger.ln_q", "merger.mlp.0", "merger.mlp.2"},
                    .defaults = {.depth = 32, .activation = "quick_gelu"}},
          .markup = {.open = "<|vision_start|>", .close = "<|vision_end|>"},
          .mark_units = MarkUnits::kThousandths};
}

Family qwen2_5_vl() {
  Family family = qwen2_vl();
  family.tower.block.mlp_inputs = {"mlp.gate_proj", "mlp.up_proj"};
  family.tower.block.mlp_output = "mlp.down_proj";
  family.tower.rms_norms = true;
  family.tower.defaults = {
      .depth = 32, .mlp_width = 3420, .activation = "silu", .full_attention_blocks = {7, 15, 23, 31}};
  family.mark_units = MarkUnits::kResizedPixels;
  return family;
}

Family qwen3_vl() {
  Family family = qwen2_vl();
  family.qkv_bias = false;
  family.head_norms = true;
  family.max_window_layers.reset();
  family.epsilon = 1e-6F;
  family.usual_template = kChatMl;
  family.tower.patch_bias = true;
  family.tower.position_table = "pos_embed";
  family.tower.block.mlp_inputs = {"mlp.linear_fc1"};
  family.tower.block.mlp_output = "mlp.linear_fc2";
  family.tower.merger = {"merger.norm", "merger.linear_fc1", "merger.linear_fc2"};
  family.tower.defaults = {.depth = 27,
                           .mlp_width = 4304,
                           .positions = 2304,
                           .activation = "gelu_pytorch_tanh",
                           .deepstack_blocks = {8, 16, 24}};
  family.markup.timestamp = "<{:.1f} seconds>";
  return family;
}

Family idefics3() {
  return {.prefixes = {"model.text_model."},
          .usual_template = kSmolVlmChat,
          .tower = {.prefixes = {"model."},
                    .patch_projection = "vision_model.embeddings.patch_embedding",
                    .patch_bias = true,
                    .position_table = "vision_model.embeddings.position_embedding",
                    .blocks = "vision_model.encoder.layers.",
                    .block = {"layer_norm1",
                              {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
                              "self_attn.out_proj",
                              "layer_norm2",
                              {"mlp.fc1"},
                              "mlp.fc2"},
                    .merger = {"vision_model.post_layernorm", "", "connector.modality_projection.proj"},
                    .defaults = {.depth = 12, .mlp_width = 3072, .activation = "gelu_pytorch_tanh"}},
          .markup = {.open = "<fake_token_around_image>",
                     .close = "<fake_token_around_image>",
                     .tile_label = "<row_{}_col_{}>",
                     .overview_label = "<global-img>"}};
}

Family layout_of(Network network) {
  switch (network) {
    case Network::kQwen2:
      return {.qkv_bias = true, .max_window_layers = 28, .usual_template = helpful_chat_ml()};
    case Network::kQwen3:
      return {.head_norms = true, .max_window_layers = 28, .usual_template = kChatMl};
    case Network::kQwen2Vl:
      return qwen2_vl();
    case Network::kQwen2_5Vl:
      return qwen2_5_vl();
    case Network::kQwen3Vl:
      return qwen3_vl();
    case Network::kIdefics3:
      return idefics3();
    default:
      return {};
  }
}

}  // namespace

Family family_of(const std::string& model_type) {
  std::vector<std::string_view> known;
  for (const polyrope::Family& row : families()) {
    for (const std::string_view type : row.types) {
      if (row.network == Network::kNone) continue;
      // The model_type of a vision checkpoint's language model is only an alias.
      if (!type.ends_with("_text")) known.push_back(type);
      if (type != model_type) continue;
      Family family = layout_of(row.network);
      family.model_type = model_type;
      return family;
    }
  }
  fail("the architecture {} is not supported; model_type must be one of {}", model_type,
       fmt::join(known, ", "));
}

}  // namespace polyrope::vlm
