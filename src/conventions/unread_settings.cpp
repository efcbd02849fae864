// A RoPE setting that the convention does not follow is refused by name. Ignoring it would silently give
// another table than the file's author asked for.
#include <algorithm>
#include <cmath>
#include <span>

#include "conventions/checkpoint.h"
#include "conventions/key_words.h"
#include "conventions/rope_source.h"

namespace polyrope {
namespace {

constexpr std::string_view kNumbers[] = {
    "rope_theta",       "partial_rotary_factor", "factor",          "original_max_position_embeddings",
    "attention_factor", "attn_factor",           "beta_fast",       "beta_slow",
    "mscale",           "mscale_all_dim",        "low_freq_factor", "high_freq_factor",
    "short_mscale",     "long_mscale",           "alpha",           "llama_4_scaling_beta"};
constexpr std::string_view kLists[] = {"mrope_section", "short_factor", "long_factor"};
// These are checked on their own, or change no angle.
constexpr std::string_view kOthers[] = {"rope_type",
                                        "type",
                                        "truncate",
                                        "mrope_interleaved",
                                        "interleaved",
                                        "extrapolation_factor",
                                        "max_position_embeddings",
                                        "finetuned",
                                        "comment",
                                        "description"};

void require_number(const Field& field, double followed, std::string_view reason) {
  field.expect(std::abs(field.value_or(followed) - followed) <= 1e-9 * followed,
               fmt::format("{} or absent, {}", followed, reason));
}

void require_switch(const Field& field, bool followed) {
  field.expect(field.value_or(followed) == followed,
               fmt::format("{} or absent for this model_type", followed));
}

void require_order(const Field& holder, const LanguageFacts& facts) {
  if (facts.order == Order::kSlowestLast) return;
  for (const char* key : {"mrope_interleaved", "interleaved"})
    require_switch(holder[key], facts.order == Order::kInterleaved);
}

bool is_all_ones(const Field& list) {
  return std::ranges::all_of(list.list<double>(), [](double value) { return value == 1; });
}

bool repeats_sections(const Field& field, const RopeSource& source) {
  const Field read = source.block["mrope_section"];
  return read ? field.list<int>() == read.list<int>()
              : std::ranges::equal(field.list<int>(), source.facts.sections, {}, {}, &Section::pairs);
}

// `other` is a RoPE block that transformers passes over. It may repeat the one that is read, or ask for no
// scaling.
void require_repetition(const Field& other, const RopeSource& source, const Rotary& rotary) {
  const auto require_same = [&](const Field& field, bool same) {
    require(same, "{} would go unread, because transformers reads only {}: move it there, or remove it",
            field, source.block);
  };
  for (const char* key : {"rope_type", "type"}) {
    const std::string type = other[key].value_or<std::string>("default");
    require_same(other, type == "default" || type == "mrope" || type == rope_type(source.block) ||
                            type == source.block["type"].value_or<std::string>(""));
  }
  require_order(other, source.facts);
  for (const std::string& key : other.keys()) {
    const Field field = other[key];
    if (!field) continue;
    const Field read = source.inner_first(key);
    if (key == "rope_theta") {
      require_same(field, field.as<double>() == rotary.base);
    } else if (std::ranges::contains(kNumbers, key)) {
      require_same(field, field.as<double>() == read.value_or(1.0));
    } else if (key == "mrope_section") {
      require_same(field, repeats_sections(field, source));
    } else if (std::ranges::contains(kLists, key)) {
      require_same(field, read && field.list<double>() == read.list<double>());
    } else if (key == "truncate") {
      require_same(field, field.as<bool>() == read.value_or(true));
    }
  }
}

// Whether a number that is not read states what the convention does anyway.
bool number_agrees(const KeyWords& name, double value, const Convention& convention) {
  const Rotary& rotary = convention.rotary;
  if (name.has({"theta", "base"})) return value == rotary.base;
  if (name.has({"partial", "pct", "percent", "percentage", "fraction"}))
    return std::floor(value * rotary.head_dim) == 2 * rotary.pairs();
  if (name.has({"dim"})) return value == 2 * rotary.pairs();
  if (name.has({"factor", "scaling"})) return value == 1 || value == convention.scaling.factor;
  return value == (name.has({"ratio", "scale"}) ? 1 : 0);
}

// The same for true or false. A switch whose meaning is unknown must be off.
bool switch_agrees(const KeyWords& name, bool on, const Convention& convention) {
  const Rotary& rotary = convention.rotary;
  if (name.has({"mrope", "2d", "3d"})) return !on || !rotary.sections.empty();
  if (name.has({"interleave", "interleaved", "traditional"}))
    return on == (rotary.pairing == Pairing::kAdjacent);
  if (name.has({"neox"})) return on == (rotary.pairing != Pairing::kAdjacent);
  if (name.has({"scaled", "scaling"})) return on == (convention.scaling.type != Scaling::kNone);
  if (name.has_only({"use", "apply", "enable", "enabled", "rope", "rotary", "pos", "position", "positional",
                     "emb", "embed", "embedding", "embeddings"}))
    return on == (rotary.pairs() > 0);
  return !on;
}

bool agrees(const KeyWords& name, const Field& field, const Convention& convention) {
  if (field.is_number()) return number_agrees(name, field.as<double>(), convention);
  if (field.is_bool()) return switch_agrees(name, field.as<bool>(), convention);
  if (!field.is_string()) return false;
  const auto text = field.as<std::string>();
  return text == "default" || text == name_of(convention.scaling.type);
}

void require_embedding_type(const Field& field, const Rotary& rotary) {
  if (!field) return;
  const auto type = field.as<std::string>();
  const char* paired = rotary.pairing == Pairing::kAdjacent ? "rope_gptj" : "rope_neox";
  field.expect(rotary.pairs() > 0 ? type == "rope" || type == "rotary" || type == paired : type == "nope",
               fmt::format(R"("{}" or absent for this model)", rotary.pairs() > 0 ? "rope" : "nope"));
}

// Keys that other families, or other engines, read beside the RoPE block: every key whose name says RoPE,
// except the `checked` ones, must agree with the convention.
void require_no_foreign_keys(const Field& holder, std::vector<std::string_view> checked,
                             const Convention& convention) {
  checked.insert(checked.end(), {"rope_theta", "rope_scaling", "rope_parameters"});
  // V2PE's stride has no effect while its version is "default".
  if (holder["rope_pos_id_version"]) checked.emplace_back("rope_pos_id_stride");
  for (const std::string& key : holder.keys()) {
    const KeyWords name(key);
    if (!holder[key] || std::ranges::contains(checked, key) ||
        !name.has({"rope", "mrope", "xdrope", "rotary", "ntk", "yarn"}))
      continue;
    // These choose a kernel, or belong to another part of the model.
    if (name.has({"fuse", "fused", "fusion", "flash", "indexer", "vision", "audio"})) continue;
    require(
        agrees(name, holder[key], convention),
        "{:.200} would go unread, because this model_type does not read it there. Remove it, state it in the "
        "RoPE block, or write the convention in JSON",
        holder[key]);
  }
  require_number(holder["compress_pos_emb"], 1, "since this model_type does not read it");
  require_embedding_type(holder["position_embedding_type"], convention.rotary);
}

// Checks the keys that only some families read, and that a wrapper may repeat. Returns their names.
std::vector<std::string_view> require_family_keys(const Field& holder, const RopeSource& source) {
  const Field& text = source.text;
  const Quirk quirk = source.facts.quirk;
  std::vector<std::string_view> checked = {"partial_rotary_factor", "mrope_section", "mrope_interleaved",
                                           "no_rope_layers"};
  const Field sections = holder["mrope_section"];
  require(!sections || repeats_sections(sections, source), "{} would go unread: move it into {}", sections,
          source.block);
  if (holder["mrope_interleaved"]) require_order(holder, source.facts);

  const bool skips_layers = quirk == Quirk::kLlama4 || quirk == Quirk::kSmolLm3;
  if (const Field layers = holder["no_rope_layers"]) {
    const Field read = text["no_rope_layers"];
    require(skips_layers ? read && layers.list<int>() == read.list<int>() : is_all_ones(layers),
            "{} would go unread, because this model_type does not read it there", layers);
  }
  if (skips_layers) {
    require_number(holder[checked.emplace_back("no_rope_layer_interval")],
                   text["no_rope_layer_interval"].value_or(4), "as in the language model's block");
  }
  if (quirk == Quirk::kGemma3 || quirk == Quirk::kGemma4) {
    const RopeSource sliding = source.sliding();
    const double base = gemma_sliding_base(sliding);
    require_number(holder[checked.emplace_back("rope_local_base_freq")], base,
                   fmt::format("since transformers takes that value from {} or its default", sliding.block));
    require_repetition(holder["rope_parameters"]["sliding_attention"], sliding, {.base = base});
  }
  return checked;
}

}  // namespace

void require_known_keys(const RopeSource& source) {
  const Field& block = source.block;
  for (const std::string& key : block.keys()) {
    require(!block[key] || key.starts_with('_') || std::ranges::contains(kNumbers, key) ||
                std::ranges::contains(kLists, key) || std::ranges::contains(kOthers, key),
            "{:.200} is not a RoPE setting that polyrope knows. Remove it if the model does not use it, or "
            "write the convention in JSON",
            block[key]);
  }
  require_number(block["extrapolation_factor"], 1, "since transformers ignores it");
  require_order(block, source.facts);
}

void require_keys_of_type(const RopeSource& source, const Scaling& scaling) {
  const Field& block = source.block;
  const Scaling::Type type = scaling.type;
  const std::string reason = fmt::format(R"(since the type "{}" does not read it here)", rope_type(block));
  const auto unless = [&](bool is_read, std::initializer_list<const char*> keys, double neutral) {
    if (is_read) return;
    for (const char* key : keys) require_number(block[key], neutral, reason);
  };
  const Scaling usual;
  const bool yarn = type == Scaling::kYarn;
  const bool has_gain = yarn || type == Scaling::kLongRope;
  const bool has_attn_factor = yarn && block["attn_factor"];
  unless(has_gain, {"attention_factor"}, 1);
  unless(yarn && !block["attention_factor"], {"attn_factor"}, 1);
  unless(has_gain && !block["attention_factor"] && !has_attn_factor, {"short_mscale", "long_mscale"},
         scaling.gain.value_or(1));
  unless(yarn, {"beta_fast"}, usual.beta_fast);
  unless(yarn, {"beta_slow"}, usual.beta_slow);
  unless(yarn, {"mscale"}, 1);
  // It cancels an equal mscale, except in DeepSeek's softmax scale.
  unless(yarn || block["mscale_all_dim"].value_or(0.0) == 0, {"mscale_all_dim"},
         has_latent_attention(source.facts) ? 0 : 1);
  unless(type == Scaling::kLlama3, {"low_freq_factor"}, usual.low_freq_factor);
  unless(type == Scaling::kLlama3, {"high_freq_factor"}, usual.high_freq_factor);
  unless(type != Scaling::kNtk, {"factor"}, 1);
  if (!yarn) require_switch(block["truncate"], true);
  for (const char* key : {"short_factor", "long_factor"}) {
    block[key].expect(type == Scaling::kLongRope || !block[key] || is_all_ones(block[key]),
                      "absent, " + reason);
  }
  if (type != Scaling::kDynamicNtk) return;
  for (const Field& length :
       {source.inner_first("original_max_position_embeddings"), block["max_position_embeddings"]}) {
    require_number(length, source.longest(),
                   "since dynamic scaling starts at the model's max_position_embeddings");
  }
}

void require_nothing_unread(const Field& holder, const RopeSource& source, const Convention& convention) {
  const Rotary& rotary = convention.rotary;
  const std::string reason =
      fmt::format("since transformers takes that value from {} or its default", source.block);
  require_number(holder["rope_theta"], rotary.base, reason);
  for (const char* key : {"partial_rotary_factor", "original_max_position_embeddings"}) {
    if (source.inner_first(key)) require_number(holder[key], source.inner_first(key).as<double>(), reason);
  }
  if (!source.inner_first("partial_rotary_factor")) {
    require_number(holder["partial_rotary_factor"], source.facts.partial.value_or(1),
                   "since transformers reads it only in the language model's block");
  }
  for (const char* key : {"rope_scaling", "rope_parameters"}) {
    require_repetition(holder[key]["full_attention"] | holder[key], source, rotary);
  }
  require_no_foreign_keys(holder, require_family_keys(holder, source), convention);
}

void require_nothing_unread_in_encoder(const Field& vision, const Convention& convention) {
  constexpr std::string_view kReason =
      "since transformers takes that value from the RoPE block or its default";
  require_number(vision["rope_theta"], convention.rotary.base, kReason);
  for (const Field& block : {vision["rope_scaling"], vision["rope_parameters"]}) {
    for (const char* key : {"rope_type", "type"}) {
      const std::string type = block[key].value_or<std::string>("default");
      require(type == "default" || type == "axial",
              "{} has the type \"{}\", but a vision encoder is default or axial", block, type);
    }
    block.allow_only({"rope_type", "type", "rope_theta", "partial_rotary_factor"});
    require_number(block["partial_rotary_factor"], 1, "since a vision encoder rotates whole heads");
    require_number(block["rope_theta"], convention.rotary.base, "since transformers reads only rope_scaling");
  }
  require_no_foreign_keys(vision, {}, convention);
}

}  // namespace polyrope
