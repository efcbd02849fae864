#include "vlm/models/architecture.h"

#include "base/field.h"
#include "base/json_file.h"
#include "base/require.h"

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

StackShape decoder_shape(const Field& text, const Family& family) {
  const Field sliding = text["use_sliding_window"];
  sliding.expect(!sliding.value_or(false), "false: sliding layers are not supported");
  const Index width = size_in(text["hidden_size"]);
  const Index heads = size_in(text["num_attention_heads"]);
  const bool attention_bias = text["attention_bias"].value_or(false);
  return {.depth = size_in(text["num_hidden_layers"]),
          .width = width,
          .heads = heads,
          .key_heads = size_in(text["num_key_value_heads"], heads),
          .head_dim = size_in(text["head_dim"], width / heads),
          .mlp_width = size_in(text["intermediate_size"]),
          .activation = activation_in(text["hidden_act"], "silu"),
          .epsilon = text["rms_norm_eps"].value_or(family.epsilon),
          .head_norms = family.head_norms,
          .qkv_bias = family.qkv_bias || attention_bias,
          .output_bias = !family.qkv_bias && attention_bias,
          .mlp_bias = text["mlp_bias"].value_or(false)};
}

StackShape tower_shape(const Field& vision, const TowerLayout& layout) {
  const TowerDefaults& usual = layout.defaults;
  // A tower that sizes its MLP by a ratio calls its output width hidden_size.
  const bool by_ratio = usual.mlp_width == 0;
  const Index width = size_in(vision[by_ratio ? "embed_dim" : "hidden_size"], usual.width);
  const Index heads = size_in(vision["num_heads"] | vision["num_attention_heads"], usual.heads);
  require(width % heads == 0, "the tower's width {} is not a multiple of its {} heads", width, heads);
  return {.depth = size_in(vision["depth"] | vision["num_hidden_layers"], usual.depth),
          .width = width,
          .heads = heads,
          .key_heads = heads,
          .head_dim = width / heads,
          .mlp_width = by_ratio ? width * size_in(vision["mlp_ratio"], 4)
                                : size_in(vision["intermediate_size"], usual.mlp_width),
          .activation = activation_in(vision["hidden_act"], usual.activation),
          .rms_norms = layout.rms_norms,
          .epsilon = vision["layer_norm_eps"].value_or(1e-6F)};
}

void read_vision(const Field& config, Architecture& model) {
  const Field vision = config["vision_config"];
  const TowerDefaults& usual = model.family.tower.defaults;
  model.tower = tower_shape(vision, model.family.tower);
  if (usual.positions > 0) model.position_rows = size_in(vision["num_position_embeddings"], usual.positions);
  model.full_attention_blocks = list_in(vision["fullatt_block_indexes"], usual.full_attention_blocks);
  model.deepstack_blocks = list_in(vision["deepstack_visual_indexes"], usual.deepstack_blocks);
  for (const int block : model.deepstack_blocks) {
    require(block >= 0 && block < model.tower.depth, "deepstack_visual_indexes names block {} of {}", block,
            model.tower.depth);
  }
  model.image_token = config["image_token_id"].as<TokenId>();
  if (model.family.markup.video) model.video_token = config["video_token_id"].as<TokenId>();
}

Architecture architecture_in(const nlohmann::json& document) {
  const Field config(document);
  Architecture model{.family = family_of(config["model_type"].as<std::string>())};
  require(!config["quantization_config"],
          "quantization_config is not supported; use the checkpoint with f32, bf16 or f16 weights");
  const Field text = config["text_config"] | config;
  model.decoder = decoder_shape(text, model.family);
  model.vocabulary = size_in(text["vocab_size"]);
  model.tied_embeddings =
      config["tie_word_embeddings"].value_or(false) || text["tie_word_embeddings"].value_or(false);
  model.stop_tokens = list_in(text["eos_token_id"] | config["eos_token_id"], {});
  if (model.family.sees()) read_vision(config, model);
  return model;
}

void read_generation(const Field& generation, Architecture& model) {
  model.stop_tokens = list_in(generation["eos_token_id"], model.stop_tokens);
  const bool samples = generation["do_sample"].value_or(false);
  model.sampling = {.temperature = samples ? generation["temperature"].value_or(1.0) : 0,
                    .top_k = generation["top_k"].value_or(50),
                    .top_p = generation["top_p"].value_or(1.0),
                    .repetition_penalty = generation["repetition_penalty"].value_or(1.0)};
  // Qwen2-VL asks for greedy decoding this way. Kept, the 1 would undo any temperature that a user sets.
  if (model.sampling.top_k == 1) model.sampling = {.repetition_penalty = model.sampling.repetition_penalty};
}

}  // namespace

Architecture read_architecture(const std::filesystem::path& folder) {
  Architecture model = read_json(folder / "config.json", architecture_in);
  if (const auto file = folder / "generation_config.json"; exists(file)) {
    read_json(file, [&](const nlohmann::json& generation) { read_generation(Field(generation), model); });
  }
  return model;
}

}  // namespace polyrope::vlm
