#include "vlm/models/architecture.h"

#include <algorithm>

#include "base/bounds.h"
#include "base/json_file.h"
#include "conventions/checkpoint.h"
#include "vlm/models/generation.h"

namespace polyrope::vlm {
namespace {

/// Keeps products of two sizes far from overflow.
constexpr Index kMaxSize = 1 << 24;

Index size_in(const Field& field, Index otherwise = 0) {
  const Index size = field.value_or(otherwise);
  field.expect(size > 0 && size <= kMaxSize, fmt::format("from 1 to {}", kMaxSize));
  return size;
}

std::vector<int> list_in(const Field& field, const std::vector<int>& otherwise) {
  if (field.is_number()) return {field.as<int>()};
  return field ? field.list<int>() : otherwise;
}

Activation activation_in(const Field& field, const std::string& otherwise) {
  const std::string name = field.value_or(otherwise);
  if (name == "silu") return Activation::kSilu;
  if (name == "quick_gelu") return Activation::kQuickGelu;
  if (name == "gelu_pytorch_tanh") return Activation::kTanhGelu;
  field.expect(name == "gelu", "silu, gelu, quick_gelu or gelu_pytorch_tanh");
  return Activation::kGelu;
}

StackShape shape_of(const StackSizes& sizes) {
  require_within("hidden_size", sizes.width, 1, kMaxSize);
  require_within("num_attention_heads", sizes.heads, 1, kMaxSize);
  require_within("head_dim", sizes.head_dim, 1, kMaxSize);
  require_within("num_hidden_layers", sizes.layers, 1, kMaxSize);
  return {.depth = sizes.layers,
          .width = sizes.width,
          .heads = sizes.heads,
          .key_heads = sizes.heads,
          .head_dim = sizes.head_dim};
}

/// Qwen's configs may switch the window on and then give it no layer.
bool any_layer_slides(const Field& text, const Family& family, Index layers) {
  if (!family.max_window_layers || !text["use_sliding_window"].value_or(false) ||
      is_null(text, "sliding_window"))
    return false;
  if (!text["layer_types"]) return text["max_window_layers"].value_or(*family.max_window_layers) < layers;
  return std::ranges::contains(text["layer_types"].list<std::string>(), "sliding_attention");
}

StackShape decoder_shape(const ModelConfig& config, const Family& family) {
  const Field& text = config.text;
  text["model_type"].expect(config.family.language || config.language_family().types.front() == "llama",
                            "llama, the only decoder of this model_type that is supported");
  for (const char* key : {"num_experts", "num_local_experts", "n_routed_experts"})
    text[key].expect(text[key].value_or(0) <= 1, "absent: a mixture of experts is not supported");
  const bool attention_bias = (text["attention_bias"] | text["use_bias"]).value_or(false);
  StackShape shape = shape_of(decoder_sizes(text, *config.language_family().language));
  text["use_sliding_window"].expect(!any_layer_slides(text, family, shape.depth),
                                    "false: sliding layers are not supported");
  shape.key_heads = size_in(text["num_key_value_heads"], shape.heads);
  shape.mlp_width = size_in(text["intermediate_size"]);
  shape.activation = activation_in(text["hidden_act"], "silu");
  shape.norms = {family.norms.kind, text["rms_norm_eps"].value_or(family.norms.epsilon)};
  shape.gated_attention = family.gated_attention;
  shape.qkv_bias = family.qkv_bias || attention_bias;
  shape.output_bias = !family.qkv_bias && attention_bias;
  shape.mlp_bias = (text["mlp_bias"] | text["use_bias"]).value_or(false);
  return shape;
}

/// The convention knows which layers have no attention.
void read_recurrent_layers(const Field& config, const Field& text, Architecture& model) {
  for (const LayerGroup& group : read_config(config, Tower::kLanguage).layer_groups) {
    if (!group.has_attention) model.recurrent_layers = group.layers;
  }
  if (model.recurrent_layers.empty()) return;
  for (const std::string& type :
       text["layer_types"] ? text["layer_types"].list<std::string>() : std::vector<std::string>())
    require(type == "linear_attention" || type == "full_attention",
            "layer_types has {}, which is not supported", type);
  require(std::ssize(model.recurrent_layers) < model.decoder.depth,
          "layer_types needs a full_attention layer");
  model.delta_net = {.key_heads = size_in(text["linear_num_key_heads"], 16),
                     .value_heads = size_in(text["linear_num_value_heads"], 32),
                     .key_dim = size_in(text["linear_key_head_dim"], 128),
                     .value_dim = size_in(text["linear_value_head_dim"], 128),
                     .taps = size_in(text["linear_conv_kernel_dim"], 4)};
  text["linear_num_value_heads"].expect(model.delta_net.value_heads % model.delta_net.key_heads == 0,
                                        "a multiple of linear_num_key_heads");
}

StackShape encoder_shape(const ModelConfig& config, const EncoderLayout& layout) {
  const Field& vision = config.vision;
  const EncoderDefaults& usual = layout.defaults;
  StackSizes sizes = encoder_sizes(vision, *config.family.encoder);
  if (sizes.layers == 0) sizes.layers = usual.depth;
  StackShape shape = shape_of(sizes);
  require(shape.width == shape.heads * shape.head_dim,
          "the vision encoder's width is {}, but it has {} heads of {} channels", shape.width, shape.heads,
          shape.head_dim);
  shape.mlp_width = usual.mlp_width == 0 ? shape.width * size_in(vision["mlp_ratio"], 4)
                                         : size_in(vision["intermediate_size"], usual.mlp_width);
  shape.activation = activation_in(vision["hidden_act"], usual.activation);
  shape.norms = {layout.norms.kind,
                 (vision["layer_norm_eps"] | vision["rms_norm_eps"]).value_or(layout.norms.epsilon)};
  shape.qkv_bias = shape.output_bias = shape.mlp_bias = vision["attention_bias"].value_or(true);
  return shape;
}

void read_vision(const ModelConfig& config, Architecture& model) {
  const Field& vision = config.vision;
  const EncoderDefaults& usual = model.family.encoder.defaults;
  model.encoder = encoder_shape(config, model.family.encoder);
  model.encoder_rotates = config.family.encoder->rotates;
  if (usual.positions > 0) model.position_rows = size_in(vision["num_position_embeddings"], usual.positions);
  if (usual.image_size > 0) model.image_size = size_in(vision["image_size"], usual.image_size);
  model.full_attention_blocks = list_in(vision["fullatt_block_indexes"], usual.full_attention_blocks);
  if (!model.family.encoder.deepstack_merger.empty())
    model.deepstack_blocks = list_in(vision["deepstack_visual_indexes"], usual.deepstack_blocks);
  for (const int block : model.deepstack_blocks) {
    require(block >= 0 && block < model.encoder.depth, "deepstack_visual_indexes names block {} of {}", block,
            model.encoder.depth);
  }
  // Some versions of transformers save these under text_config. If neither has one, the error names the usual
  // place.
  const auto token = [&](std::string_view key) {
    return (config.model[key] | config.text[key] | config.model[key]).as<TokenId>();
  };
  model.image_token = token("image_token_id");
  const VisualMarkup& markup = model.family.markup;
  model.video_token = markup.tiled() || !markup.takes_video ? model.image_token : token("video_token_id");
}

Architecture architecture_in(const nlohmann::json& document) {
  const Field config(document);
  Architecture model{.family = family_of(config["model_type"].as<std::string>())};
  require(!config["quantization_config"],
          "quantization_config is not supported; use the checkpoint with f32, bf16 or f16 weights");
  const ModelConfig parts(config);
  const Field& text = parts.text;
  model.decoder = decoder_shape(parts, model.family);
  read_recurrent_layers(config, text, model);
  model.vocabulary = size_in(text["vocab_size"]);
  model.tied_embeddings =
      config["tie_word_embeddings"].value_or(false) || text["tie_word_embeddings"].value_or(false);
  model.stop_tokens = list_in(text["eos_token_id"] | config["eos_token_id"], {});
  // The language model of a vision checkpoint may be published on its own.
  if (model.family.model_type.ends_with("_text") && !parts.vision) {
    model.family.encoder = {};
    model.family.markup = {};
  }
  if (model.family.has_vision()) read_vision(parts, model);
  return model;
}

}  // namespace

Architecture read_architecture(const std::filesystem::path& folder) {
  Architecture model = read_json(folder / "config.json", architecture_in);
  read_generation(folder, model.stop_tokens, model.sampling);
  return model;
}

}  // namespace polyrope::vlm
