// A RoPE setting that the convention does not follow is refused by name. Ignoring it would silently give
// another table than the file's author asked for.
#include <algorithm>
#include <cmath>
#include <span>

#include "conventions/checkpoint.h"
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

bool is_among(std::span<const std::string_view> keys, std::string_view key) {
  return std::ranges::find(keys, key) != keys.end();
}

void require_number(const Field& field, double followed, std::string_view reason) {
  field.expect(std::abs(field.value_or(followed) - followed) <= 1e-9 * followed,
               fmt::format("{} or absent, {}", followed, reason));
}

void require_switch(const Field& field, bool followed) {
  field.expect(field.value_or(followed) == followed,
               fmt::format("{} or absent for this model_type", followed));
}

// `other` is a RoPE block that transformers passes over. It may repeat the one that is read, or ask for no
// scaling.
void require_repetition(const Field& other, const RopeSource& source, const Rotary& rotary) {
  const auto require_same = [&](const Field& field, bool same) {
    require(same, "{} would go unread, because transformers reads only {}: move it there, or remove it",
            field, source.block);
  };
  const std::string type = rope_type(other);
  require_same(other, type == "default" || type == "mrope" || type == rope_type(source.block));
  for (const std::string& key : other.keys()) {
    const Field field = other[key];
    if (!field) continue;
    const Field read = source.inner_first(key);
    if (key == "rope_theta") {
      require_same(field, field.as<double>() == rotary.base);
    } else if (is_among(kNumbers, key)) {
      require_same(field, field.as<double>() == read.value_or(1.0));
    } else if (key == "mrope_section" && !source.block[key]) {
      require_same(field,
                   std::ranges::equal(field.list<int>(), source.facts.sections, {}, {}, &Section::pairs));
    } else if (is_among(kLists, key)) {
      require_same(field, read && field.list<double>() == read.list<double>());
    } else if (key == "truncate") {
      require_same(field, field.as<bool>() == read.value_or(true));
    }
  }
}

// Keys that other families, or other engines, read beside the RoPE block.
void require_no_foreign_keys(const RopeSource& source, const Rotary& rotary) {
  const Field& text = source.text;
  const Quirk quirk = source.facts.quirk;
  constexpr std::string_view kReason = "since this model_type does not read it";
  require_number(text["rotary_emb_base"], rotary.base, kReason);
  require_number(text["rotary_dim"], 2 * rotary.pairs(), kReason);
  require_number(text["rope_ratio"], 1, kReason);
  for (const char* key : {"rotary_pct", "rope_pct"}) {
    text[key].expect(!text[key] || std::floor(text[key].as<double>() * rotary.head_dim) == 2 * rotary.pairs(),
                     fmt::format("absent, {}", kReason));
  }
  for (const char* key :
       {"rope_interleave", "rope_interleaved", "rotary_emb_interleaved", "rope_traditional"}) {
    require_switch(text[key], rotary.pairing == Pairing::kAdjacent);
  }
  require_switch(text["use_dynamic_ntk"], false);
  if (rotary.sections.empty()) require_switch(text["use_mrope"], false);
  for (const char* key : {"rope_type", "mrope_section"}) {
    require(!text[key] || (key == std::string_view("rope_type") && text[key].as<std::string>() == "default"),
            "{} would go unread: move it into {}", text[key], source.block);
  }
  const auto require_owner = [&](const char* key, bool reads_it) {
    text[key].expect(reads_it || !text[key], fmt::format("absent, {}", kReason));
  };
  require_owner("no_rope_layers", quirk == Quirk::kLlama4 || quirk == Quirk::kSmolLm3);
  require_owner("rope_local_base_freq", quirk == Quirk::kGemma3 || quirk == Quirk::kGemma4);
}

}  // namespace

void require_known_keys(const RopeSource& source) {
  const Field& block = source.block;
  for (const std::string& key : block.keys()) {
    require(!block[key] || key.starts_with('_') || is_among(kNumbers, key) || is_among(kLists, key) ||
                is_among(kOthers, key),
            "{:.200} is not a RoPE setting that polyrope knows. Remove it if the model does not use it, or "
            "write the convention in JSON",
            block[key]);
  }
  require_number(block["extrapolation_factor"], 1, "since transformers ignores it");
  if (source.facts.order == Order::kSlowestLast) return;
  for (const char* key : {"mrope_interleaved", "interleaved"})
    require_switch(block[key], source.facts.order == Order::kInterleaved);
}

void require_nothing_unread(const Field& model, const RopeSource& source, const Convention& convention) {
  const Field& text = source.text;
  const Rotary& rotary = convention.rotary;
  require_no_foreign_keys(source, rotary);
  for (const Field& holder : {text, model}) {
    const std::string reason =
        fmt::format("since transformers takes that value from {} or its default", source.block);
    require_number(holder["rope_theta"], rotary.base, reason);
    for (const char* key : {"partial_rotary_factor", "original_max_position_embeddings"}) {
      if (source.inner_first(key)) require_number(holder[key], source.inner_first(key).as<double>(), reason);
    }
    for (const char* key : {"rope_scaling", "rope_parameters"}) {
      require_repetition(holder[key]["full_attention"] | holder[key], source, rotary);
    }
  }
  if (!source.inner_first("partial_rotary_factor")) {
    require_number(model["partial_rotary_factor"], source.facts.partial.value_or(1),
                   "since transformers reads it only in the language model's block");
  }
}

}  // namespace polyrope
