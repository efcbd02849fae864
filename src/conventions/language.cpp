#include <algorithm>
#include <cstdint>

#include "base/bounds.h"
#include "conventions/checkpoint.h"
#include "conventions/limits.h"
#include "conventions/sections.h"
#include "rotary/stretch.h"

namespace polyrope {
namespace {

// A language model's block in config.json, and the part of it that describes one kind of layer.
struct RopeSource {
  const Field& text;
  const LanguageFacts& facts;
  Field block;

  Field inner_first(std::string_view key) const { return block[key] | text[key]; }
  double longest() const {
    return (text["max_position_embeddings"] | text["n_positions"]).value_or(facts.length);
  }
  double original_length() const {
    const Field given = text["original_max_position_embeddings"] | block["original_max_position_embeddings"];
    return given.value_or(facts.quirk == Quirk::kPhi3 ? facts.length : longest());
  }
};

Scaling::Type scaling_type(const RopeSource& source) {
  const std::string name = rope_type(source.block);
  if (name == "default" || (name == "mrope" && !source.facts.sections.empty())) return Scaling::kNone;
  if (source.facts.quirk == Quirk::kPhi3 && (name == "su" || name == "yarn")) return Scaling::kLongRope;
  for (const Scaling::Type type : {Scaling::kLinear, Scaling::kDynamicNtk, Scaling::kYarn, Scaling::kLlama3,
                                   Scaling::kLongRope, Scaling::kProportional}) {
    if (name == name_of(type)) return type;
  }
  fail(
      "{} has the type \"{}\", which is not supported; the types are default, linear, dynamic, yarn, llama3, "
      "longrope and proportional",
      source.block, name);
}

Scaling read_scaling(const RopeSource& source) {
  const Field& block = source.block;
  Scaling scaling{.type = scaling_type(source)};
  if (scaling.type == Scaling::kYarn || scaling.type == Scaling::kLongRope) {
    scaling.factor = block["factor"].value_or(source.longest() / source.original_length());
    if (block["attention_factor"]) scaling.gain = block["attention_factor"].as<double>();
  } else if (scaling.type == Scaling::kProportional) {
    scaling.factor = block["factor"].value_or(1.0);
    scaling.fraction = source.inner_first("partial_rotary_factor").value_or(1.0);
  } else if (scaling.type == Scaling::kNone) {
    block["factor"].expect(block["factor"].value_or(1.0) == 1,
                           "1 or absent, unless rope_type names a scaling");
  } else {
    scaling.factor = block["factor"].as<double>();
  }

  if (scaling.type == Scaling::kYarn) {
    // To transformers, 0 means the default.
    if (const double beta = block["beta_fast"].value_or(0.0); beta != 0) scaling.beta_fast = beta;
    if (const double beta = block["beta_slow"].value_or(0.0); beta != 0) scaling.beta_slow = beta;
    scaling.truncate = block["truncate"].value_or(true);
    scaling.mscale = block["mscale"].value_or(0.0);
    scaling.mscale_all_dim = block["mscale_all_dim"].value_or(0.0);
  } else if (scaling.type == Scaling::kLlama3) {
    scaling.low_freq_factor = block["low_freq_factor"].as<double>();
    scaling.high_freq_factor = block["high_freq_factor"].as<double>();
  } else if (scaling.type == Scaling::kLongRope) {
    scaling.short_factor = block["short_factor"].list<double>();
    scaling.long_factor = block["long_factor"].list<double>();
  }
  return scaling;
}

void read_width(const RopeSource& source, Rotary& rotary) {
  const Field& text = source.text;
  const LanguageFacts& facts = source.facts;
  if (facts.quirk == Quirk::kDeepSeekV2 || facts.quirk == Quirk::kDeepSeekV3) {
    rotary.first_channel = text["qk_nope_head_dim"].value_or<std::int16_t>(128);
    rotary.head_dim = rotary.first_channel + text["qk_rope_head_dim"].value_or<std::int16_t>(64);
    if (facts.quirk == Quirk::kDeepSeekV3 && !text["rope_interleave"].value_or(true))
      rotary.pairing = Pairing::kHalf;
    return;
  }
  const int heads = (text["n_head"] | text["num_attention_heads"]).value_or(facts.heads);
  require_positive("num_attention_heads", heads);
  const int hidden = (text["n_embd"] | text["hidden_size"]).value_or(facts.hidden_size);
  rotary.head_dim = text["head_dim"].value_or(facts.head_dim > 0 ? facts.head_dim : hidden / heads);
  if (facts.quirk == Quirk::kGptJ) rotary.width = text["rotary_dim"].value_or(64);
  if (scaling_type(source) == Scaling::kProportional) return;

  Field given = source.inner_first("partial_rotary_factor");
  if (facts.quirk == Quirk::kGptNeoX) given = given | text["rotary_pct"];
  const double partial = given.value_or(facts.partial.value_or(1));
  given.expect(partial > 0 && partial <= 1, "above 0 and at most 1");
  given.expect(partial == 1 || facts.partial, "1, since this family turns whole heads");
  if (partial < 1) rotary.width = static_cast<int>(rotary.head_dim * partial);
}

void read_sections(const RopeSource& source, Rotary& rotary) {
  const Field given = source.block["mrope_section"];
  rotary.sections = source.facts.sections;
  if (rotary.sections.empty()) {
    given.expect(!given, "absent, since this model_type has one axis");
    return;
  }
  rotary.axes = {"t", "h", "w"};
  if (given) {
    const std::vector<int> pairs = given.list<int>();
    given.expect(pairs.size() == 3, "three counts of pairs");
    for (std::size_t i = 0; i < pairs.size(); ++i) rotary.sections[i].pairs = pairs[i];
  }
  rotary.validate();
  if (rotary.order == Order::kInterleaved) rotary.sections = interleaved_by_transformers(rotary);
}

Rotary read_rotary(const RopeSource& source) {
  // The last four say nothing that the model_type and the other keys do not.
  source.block.allow_only({"rope_type",
                           "type",
                           "rope_theta",
                           "partial_rotary_factor",
                           "mrope_section",
                           "factor",
                           "original_max_position_embeddings",
                           "attention_factor",
                           "beta_fast",
                           "beta_slow",
                           "truncate",
                           "mscale",
                           "mscale_all_dim",
                           "low_freq_factor",
                           "high_freq_factor",
                           "short_factor",
                           "long_factor",
                           "llama_4_scaling_beta",
                           "mrope_interleaved",
                           "interleaved",
                           "max_position_embeddings",
                           "finetuned"});
  Rotary rotary{
      .base = (source.inner_first("rope_theta") | source.text["rotary_emb_base"]).value_or(source.facts.base),
      .order = source.facts.order,
      .pairing = source.facts.pairing};
  read_width(source, rotary);
  read_sections(source, rotary);
  const Field beta = source.block["llama_4_scaling_beta"];
  if (beta) {
    beta.expect(source.facts.quirk == Quirk::kMinistral3, "absent, since only ministral3 has this gain");
    rotary.query_gain = {.beta = beta.as<double>(), .period = source.original_length()};
  }
  return rotary;
}

// The layers that `listed` marks, or else every layer whose place in each run of `period` is as `last` says.
template <class Marks>
std::vector<int> layers_where(const Field& listed, Marks marks, int count, int period, bool last) {
  const std::vector<Field> entries = listed ? listed.items() : std::vector<Field>();
  listed.expect(entries.empty() || std::ssize(entries) >= count,
                fmt::format("a list of the {} layers", count));
  require_positive("the period of the layer types", period);
  std::vector<int> layers;
  for (int layer = 0; layer < count; ++layer) {
    if (entries.empty() ? ((layer + 1) % period == 0) == last : marks(entries[layer]))
      layers.push_back(layer);
  }
  return layers;
}

std::vector<int> layers_without_full_attention(const Field& text, int count, int period) {
  const auto marks = [](const Field& type) { return type.as<std::string>() != "full_attention"; };
  return layers_where(text["layer_types"], marks, count, period, false);
}

LayerGroup llama4_unrotated_layers(const Field& text, const Convention& convention) {
  const auto marks = [](const Field& rotates) { return rotates.as<int>() == 0; };
  LayerGroup group{.layers = layers_where(text["no_rope_layers"], marks, convention.layer_count,
                                          text["no_rope_layer_interval"].value_or(4), true),
                   .rotary = {.head_dim = convention.rotary.head_dim, .width = 0}};
  // The first files hold a number here, and later ones a truth value.
  const Field tuning = text["attn_temperature_tuning"];
  if (tuning.is_number() ? tuning.as<int>() != 0 : tuning.value_or(true)) {
    group.rotary.query_gain = {.beta = text["attn_scale"].value_or(0.1),
                               .period = text["floor_scale"].value_or(8192.0),
                               .offset = 1};
  }
  return group;
}

LayerGroup gemma_sliding_layers(const RopeSource& full, const Convention& convention) {
  const Field& text = full.text;
  const RopeSource sliding{text, full.facts, text["rope_parameters"]["sliding_attention"]};
  LayerGroup group{.layers = layers_without_full_attention(text, convention.layer_count,
                                                           text["sliding_window_pattern"].value_or(6)),
                   .rotary = read_rotary(sliding),
                   .scaling = read_scaling(sliding)};
  group.rotary.base = (sliding.block["rope_theta"] | text["rope_local_base_freq"]).value_or(1e4);
  require(!needs_trained_length(group.scaling.type) ||
              (group.scaling.type == Scaling::kDynamicNtk ? sliding.longest() : sliding.original_length()) ==
                  convention.trained_length,
          "{} has a trained length of its own, which is not supported", sliding.block);
  // Gemma 4 ends with full attention, whatever the list says.
  if (full.facts.quirk == Quirk::kGemma4) std::erase(group.layers, convention.layer_count - 1);
  return group;
}

void widen_gemma4_full_layers(const RopeSource& full, Convention& convention) {
  const Field overrides = full.text["per_layer_config"];
  Field head_dim = full.text["global_head_dim"];
  for (const std::string& layer : overrides.keys()) head_dim = overrides[layer]["head_dim"] | head_dim;
  Rotary& rotary = convention.rotary;
  rotary.head_dim = head_dim.value_or(overrides ? rotary.head_dim : 512);
  if (!full.block) convention.scaling = {.type = Scaling::kProportional, .fraction = 0.25};
  if (convention.scaling.type != Scaling::kProportional) return;
  // As sections, the pairs that stand still outlast a scaling that the user puts in this one's place.
  require_within("partial_rotary_factor", convention.scaling.fraction, 0, 1);
  const int turning = static_cast<int>(convention.scaling.fraction * rotary.pairs());
  rotary.sections = {{"t", turning}, {kNoAxis, rotary.pairs() - turning}};
  const double factor = convention.scaling.factor;
  convention.scaling = {.type = factor == 1 ? Scaling::kNone : Scaling::kLinear, .factor = factor};
}

LayerGroup odd_layers(const RopeSource& source, const Convention& convention) {
  switch (source.facts.quirk) {
    case Quirk::kLlama4:
      return llama4_unrotated_layers(source.text, convention);
    case Quirk::kGemma3:
    case Quirk::kGemma4:
      return gemma_sliding_layers(source, convention);
    case Quirk::kHybrid:
      return {.layers = layers_without_full_attention(source.text, convention.layer_count,
                                                      source.text["full_attention_interval"].value_or(4)),
              .rotary = {.head_dim = convention.rotary.head_dim, .width = 0},
              .has_attention = false};
    default:
      return {};
  }
}

}  // namespace

Field rope_block(const Field& model) {
  // The old spelling replaces the new; they are never merged.
  return model["rope_scaling"].keys().empty() ? model["rope_parameters"] : model["rope_scaling"];
}

std::string rope_type(const Field& block) {
  return (block["rope_type"] | block["type"]).value_or<std::string>("default");
}

void read_language(const Field& text, const LanguageFacts& facts, Convention& convention) {
  RopeSource source{text, facts, rope_block(text)};
  if (facts.quirk == Quirk::kGemma3 || facts.quirk == Quirk::kGemma4) {
    text["rope_parameters"].allow_only({"full_attention", "sliding_attention"});
    source.block = text["rope_scaling"] | text["rope_parameters"]["full_attention"];
  }
  if (facts.quirk == Quirk::kMinistral3)
    source.block.expect(source.block.is_object(), "given for this model_type");

  convention.rotary = read_rotary(source);
  convention.scaling = read_scaling(source);
  const bool extended =
      needs_trained_length(convention.scaling.type) && convention.scaling.type != Scaling::kDynamicNtk;
  convention.trained_length = extended ? source.original_length() : source.longest();
  const Field types = text["layer_types"];
  const int listed = types && facts.layers > 0 ? static_cast<int>(types.items().size()) : facts.layers;
  convention.layer_count = (text["num_hidden_layers"] | text["n_layer"]).value_or(listed);
  require_within("num_hidden_layers", convention.layer_count, 0, kMaxLayers);

  if (LayerGroup group = odd_layers(source, convention); !group.layers.empty()) {
    convention.layer_groups.push_back(std::move(group));
  }
  if (facts.quirk == Quirk::kGemma4) widen_gemma4_full_layers(source, convention);
  read_scores(text, facts, convention);
}

}  // namespace polyrope
