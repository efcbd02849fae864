#include "vlm/layers/decoder.h"

#include <fmt/core.h>

namespace polyrope::vlm {
namespace {

Block load_layer(Weights& weights, const Architecture& architecture, const std::string& prefix, Index layer) {
  StackShape shape = architecture.decoder;
  BlockNames names = architecture.family.block;
  const Type type = weights.decoder_type();
  std::unique_ptr<Mixer> mixer;
  if (architecture.is_recurrent(layer)) {
    names.mixer_output = "linear_attn.out_proj";
    shape.output_bias = false;
    mixer = delta_net_mixer(weights, prefix + "linear_attn.", shape, architecture.delta_net, type);
  } else {
    mixer = attention_mixer(weights, prefix, names, shape, type);
  }
  return {weights, prefix, names, shape, type, std::move(mixer)};
}

}  // namespace

Decoder load_decoder(Weights& weights, const Architecture& architecture) {
  const StackShape& shape = architecture.decoder;
  const std::string prefix = weights.prefix_of("embed_tokens.weight", architecture.family.prefixes);

  const Linear embeddings =
      weights.vocabulary({prefix + "embed_tokens", architecture.vocabulary}, shape.width);
  const bool tied = architecture.tied_embeddings && !weights.contains("lm_head.weight");
  Decoder decoder{
      .embeddings = embeddings,
      .head = tied ? embeddings : weights.vocabulary({"lm_head", architecture.vocabulary}, shape.width),
      .final_norm = {weights, prefix + "norm", shape.width, shape.norms}};
  const std::size_t before_layers = weights.packed_bytes();
  for (Index layer = 0; layer < shape.depth; ++layer)
    decoder.layers.push_back(
        load_layer(weights, architecture, fmt::format("{}layers.{}.", prefix, layer), layer));
  decoder.bytes = decoder.head.bytes() + weights.packed_bytes() - before_layers;
  return decoder;
}

}  // namespace polyrope::vlm
