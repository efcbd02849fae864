#include "conventions/model_config.h"

#include <algorithm>

#include "base/bounds.h"
#include "conventions/limits.h"

namespace polyrope {
namespace {

StackSizes stack_sizes(const Field& block, int width, const Field& heads, int usual_heads,
                       int usual_head_dim) {
  const int count = heads.value_or(usual_heads);
  heads.expect(count > 0, "positive");
  return {.width = width,
          .heads = count,
          .head_dim = block["head_dim"].value_or(usual_head_dim > 0 ? usual_head_dim : width / count)};
}

// text_config stands last too, so that an error about a missing block uses transformers' name for it.
Field language_block(const Field& model) {
  return model["text_config"] | model["llm_config"] | model["language_config"] | model["llm_cfg"] |
         model["text_config"];
}

}  // namespace

ModelConfig::ModelConfig(const Field& config)
    : type(config["model_type"].as<std::string>()),
      family(family_of(type)),
      model(config["thinker_config"] | config),
      text(language_block(model) | model),
      vision(family.has_language() ? model["vision_config"] : model) {}

const Family& ModelConfig::language_family() const {
  if (family.language) return family;
  const Field nested = language_block(model);
  if (!nested && family.may_be_flat && model["num_attention_heads"])
    return family_of(std::string(family.text_type));
  nested.expect(nested.is_object(), "the language model's settings");
  const std::string inner_type = nested["model_type"].value_or(std::string(family.text_type));
  const Family& inner = family_of(inner_type);
  require(inner.language.has_value(), "{} is \"{}\", which is no language model", nested["model_type"],
          inner_type);
  return inner;
}

bool is_null(const Field& block, std::string_view key) {
  const std::vector<std::string> keys = block.keys();
  return !block[key] && std::ranges::contains(keys, key);
}

StackSizes decoder_sizes(const Field& text, const LanguageFacts& facts) {
  StackSizes sizes = stack_sizes(text, (text["n_embd"] | text["hidden_size"]).value_or(facts.hidden_size),
                                 text["n_head"] | text["num_attention_heads"], facts.heads, facts.head_dim);
  const Field types = text["layer_types"];
  const int listed = types && facts.layers > 0 ? static_cast<int>(types.size()) : facts.layers;
  sizes.layers = (text["num_hidden_layers"] | text["n_layer"]).value_or(listed);
  require_within("num_hidden_layers", sizes.layers, 0, kMaxLayers);
  return sizes;
}

StackSizes encoder_sizes(const Field& vision, const EncoderFacts& facts) {
  StackSizes sizes =
      stack_sizes(vision, vision[facts.width_key].value_or(facts.width),
                  vision["num_heads"] | vision["num_attention_heads"], facts.heads, facts.head_dim);
  sizes.layers = (vision["depth"] | vision["num_hidden_layers"]).value_or(0);
  return sizes;
}

}  // namespace polyrope
