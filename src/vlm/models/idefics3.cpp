// Idefics3, SmolVLM and SmolVLM2: Llama's decoder, and a SigLIP vision encoder that reads an image in tiles.
#include "vlm/models/family.h"

namespace polyrope::vlm {

namespace {

constexpr const char* kSmolVlmChat = R"(<|im_start|>
{%- for message in messages %}
  {%- set parts = [{'type': 'text', 'text': message.content}] if message.content is string else message.content %}
  {{- message.role | capitalize + (':' if parts[0].type == 'image' else ': ') }}
  {%- for part in parts %}
    {{- part.text if part.type == 'text' else '<' + part.type + '>' }}
  {%- endfor %}
  {{- '<end_of_utterance>\n' }}
{%- endfor %}
{{- 'Assistant:' if add_generation_prompt }})";

}  // namespace

Family idefics3_family() {
  return {.prefixes = {"model.text_model."},
          .usual_template = kSmolVlmChat,
          .encoder = {.prefixes = {"model."},
                      .patch_projection = "vision_model.embeddings.patch_embedding",
                      .patch_bias = true,
                      .position_table = "vision_model.embeddings.position_embedding",
                      .blocks = "vision_model.encoder.layers.",
                      .block = {.mixer_norm = "layer_norm1",
                                .mixer_output = "self_attn.out_proj",
                                .mlp_norm = "layer_norm2",
                                .mlp_inputs = {"mlp.fc1"},
                                .mlp_output = "mlp.fc2",
                                .gated_mlp = false},
                      .final_norm = "vision_model.post_layernorm",
                      .merger = {{MergerStep::kJoin},
                                 {.kind = MergerStep::kProjection,
                                  .modules = {"connector.modality_projection.proj"},
                                  .bias = false}},
                      .defaults = {.depth = 12, .mlp_width = 3072, .activation = "gelu_pytorch_tanh"}},
          .markup = {.open = "<fake_token_around_image>",
                     .close = "<fake_token_around_image>",
                     .tile_label = "<row_{}_col_{}>",
                     .overview_label = "<global-img>"}};
}

}  // namespace polyrope::vlm
