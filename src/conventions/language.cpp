#include <array>
#include <cstdint>
#include <optional>

#include "base/json_file.h"
#include "conventions/checkpoint.h"
#include "conventions/rope_source.h"
#include "conventions/sections.h"
#include "rotary/scaled_frequencies.h"

namespace polyrope {
namespace {

Scaling::Type type_named(const std::string& name, const RopeSource& source) {
  if (name == "default" || (name == "mrope" && !source.facts.sections.empty())) return Scaling::kNone;
  if (source.facts.quirk == Quirk::kPhi3 && (name == "su" || name == "yarn")) return Scaling::kLongRope;
  if (source.facts.quirk == Quirk::kHunyuan && name == "dynamic" && source.block["alpha"])
    return Scaling::kNtk;
  for (const Scaling::Type type : {Scaling::kLinear, Scaling::kDynamicNtk, Scaling::kYarn, Scaling::kLlama3,
                                   Scaling::kLongRope, Scaling::kProportional}) {
    if (name == name_of(type)) return type;
  }
  fail(
      "{} has the type \"{}\", which is not supported; the types are default, linear, dynamic, yarn, llama3, "
      "longrope and proportional",
      source.block, name);
}

Scaling::Type scaling_type(const RopeSource& source) {
  const std::string name = rope_type(source.block);
  const Scaling::Type type = type_named(name, source);
  // rope_type wins. Its older spelling may name the same scaling, or none.
  const Field older = source.block["type"];
  const Scaling::Type other = type_named(older.value_or(name), source);
  older.expect(other == type || other == Scaling::kNone,
               fmt::format(R"("{}" like rope_type, or absent)", name));
  return type;
}

void read_width(const RopeSource& source, Rotary& rotary) {
  const Field& text = source.text;
  const LanguageFacts& facts = source.facts;
  if (has_latent_attention(facts)) {
    rotary.first_channel = text["qk_nope_head_dim"].value_or(static_cast<std::int16_t>(facts.unrotated));
    rotary.head_dim = rotary.first_channel + text["qk_rope_head_dim"].value_or<std::int16_t>(64);
    if (facts.quirk == Quirk::kDeepSeekV3 && !text["rope_interleave"].value_or(true))
      rotary.pairing = Pairing::kHalf;
    return;
  }
  rotary.head_dim = decoder_sizes(text, facts).head_dim;
  if (facts.quirk == Quirk::kGraniteHybrid &&
      text["position_embedding_type"].value_or<std::string>("nope") != "rope") {
    rotary.width = 0;
    return;
  }
  if (facts.quirk == Quirk::kRotaryDim && (text["rotary_dim"] || facts.rotary_dim > 0))
    rotary.width = text["rotary_dim"].value_or(facts.rotary_dim);
  if (scaling_type(source) == Scaling::kProportional) return;

  Field given = source.inner_first("partial_rotary_factor");
  if (facts.quirk == Quirk::kGptNeoX) given = given | text["rotary_pct"];
  const double partial = given.value_or(facts.partial.value_or(1));
  given.expect(partial > 0 && partial <= 1, "above 0 and at most 1");
  given.expect(partial == 1 || facts.partial, "1, since this family rotates whole heads");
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

// The gain, if the block replaces the one that its scaling would compute.
std::optional<double> stated_gain(const Field& block, const Scaling& scaling) {
  if (scaling.type != Scaling::kYarn && scaling.type != Scaling::kLongRope) return std::nullopt;
  if (block["attention_factor"]) return block["attention_factor"].as<double>();
  // transformers ignores attn_factor, but checkpoints that have it were released for engines that follow it.
  if (scaling.type == Scaling::kYarn && block["attn_factor"])
    return block["attn_factor"].as<double>() * scaling_gain(scaling, 0);
  const Field gain = block["short_mscale"] | block["long_mscale"];
  if (!gain) return std::nullopt;
  block["long_mscale"].expect(block["long_mscale"].value_or(0.0) == block["short_mscale"].value_or(0.0),
                              "equal to short_mscale, since a scaling has one gain");
  return gain.as<double>();
}

}  // namespace

Scaling read_scaling(const RopeSource& source) {
  const Field& block = source.block;
  Scaling scaling{.type = scaling_type(source)};
  if (scaling.type == Scaling::kYarn || scaling.type == Scaling::kLongRope) {
    scaling.factor = block["factor"].value_or(source.longest() / source.original_length());
  } else if (scaling.type == Scaling::kNtk) {
    scaling.factor = block["alpha"].as<double>();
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
  block["alpha"].expect(!block["alpha"] || scaling.type == Scaling::kNtk,
                        "absent, since only Hunyuan's dynamic scaling reads it");
  scaling.gain = stated_gain(block, scaling);
  require_keys_of_type(source, scaling);
  return scaling;
}

Rotary read_rotary(const RopeSource& source) {
  require_known_keys(source);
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

Field rope_block(const Field& model) {
  // The old spelling replaces the new; they are never merged.
  return model["rope_scaling"].keys().empty() ? model["rope_parameters"] : model["rope_scaling"];
}

std::string rope_type(const Field& block) {
  return (block["rope_type"] | block["type"]).value_or<std::string>("default");
}

void read_language(const Field& document, const ModelConfig& config, const LanguageFacts& facts,
                   Convention& convention) {
  const Field& text = config.text;
  const nlohmann::json usual_block = parse_json(facts.usual_block);
  RopeSource source{text, facts, rope_block(text)};
  if (!source.block && !usual_block.empty()) source.block = Field(usual_block);
  if (facts.quirk == Quirk::kFalcon)
    text["alibi"].expect(!text["alibi"].value_or(false), "false: with ALiBi, Falcon has no RoPE");
  if (facts.quirk == Quirk::kGemma3 || facts.quirk == Quirk::kGemma4 || facts.quirk == Quirk::kOlmo3) {
    text["rope_parameters"].allow_only({"full_attention", "sliding_attention"});
    source.block = text["rope_scaling"] | text["rope_parameters"]["full_attention"];
  }
  if (facts.quirk == Quirk::kMinistral3)
    source.block.expect(source.block.is_object(), "given for this model_type");

  convention.rotary = read_rotary(source);
  convention.scaling = read_scaling(source);
  convention.trained_length = source.trained_length(convention.scaling.type);
  convention.layer_count = decoder_sizes(text, facts).layers;
  const std::array holders = {text, config.model, document};
  for (const Field& holder : holders) require_nothing_unread(holder, source, convention);
  read_layer_groups(source, convention);
  read_scores(text, facts, convention);
  for (const Field& holder : holders) note_unread_scores(holder, facts.quirk, convention);
}

}  // namespace polyrope
