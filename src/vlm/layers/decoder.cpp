#include "vlm/layers/decoder.h"

#include <fmt/core.h>

namespace polyrope::vlm {

Decoder::Decoder(Weights& weights, const Architecture& architecture) {
  const StackShape& shape = architecture.decoder;
  const std::string prefix = weights.prefix_of("embed_tokens.weight", architecture.family.prefixes);

  embeddings = weights.vocabulary({prefix + "embed_tokens", architecture.vocabulary}, shape.width);
  if (architecture.tied_embeddings && !weights.contains("lm_head.weight")) {
    head = embeddings;
  } else {
    head = weights.vocabulary({"lm_head", architecture.vocabulary}, shape.width);
  }

  const BlockNames names{.attention_norm = "input_layernorm",
                         .qkv = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"},
                         .attention_output = "self_attn.o_proj",
                         .mlp_norm = "post_attention_layernorm",
                         .mlp_inputs = {"mlp.gate_proj", "mlp.up_proj"},
                         .mlp_output = "mlp.down_proj"};
  for (Index layer = 0; layer < shape.depth; ++layer) {
    layers.emplace_back(weights, fmt::format("{}layers.{}.", prefix, layer), names, shape,
                        weights.decoder_type());
  }
  final_norm = NormWeights(weights, prefix + "norm", shape.width, shape);
}

}  // namespace polyrope::vlm
