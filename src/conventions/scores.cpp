// What a config.json says about attention scores: their scale, their cap, and what attention cannot follow.
#include "conventions/scores.h"

#include <cmath>
#include <optional>
#include <utility>

#include "base/bounds.h"
#include "conventions/checkpoint.h"
#include "conventions/key_words.h"
#include "conventions/rope_source.h"
#include "rotary/scaled_frequencies.h"

namespace polyrope {
namespace {

double deepseek_gain(const Scaling& scaling) {
  return std::pow(yarn_magnitude(scaling.factor, scaling.mscale_all_dim), 2);
}

// The value that a number must have to agree with the convention, if its name says that it changes scores.
std::optional<double> followed_number(const std::string& key, const Convention& convention) {
  const double scale = convention.score_gain / std::sqrt(convention.rotary.head_dim);
  if (key == "query_pre_attn_scalar") return 1 / (scale * scale);
  if (key == "max_attn_value" || key == "max_attn_val") return convention.score_cap;
  const KeyWords name(key);
  if (!name.has({"attn", "attention", "softmax", "qk"}) || name.has({"vision", "audio"})) return std::nullopt;
  if (name.has({"cap", "softcap", "softcapping"})) return convention.score_cap;
  if (name.has({"scale", "multiplier"})) return scale;
  if (name.has({"temperature"})) return 1;
  return std::nullopt;
}

// The first key that asks for other scores than the convention gives. transformers would ignore it for this
// model_type, and other engines or the checkpoint's own code may not, so neither result can be called the
// model's.
Field key_asking_for_other_scores(const Field& holder, Quirk quirk, const Convention& convention) {
  for (const std::string& key : holder.keys()) {
    // Llama 4's query gain has been read from these.
    if (quirk == Quirk::kLlama4 && (key == "attn_scale" || key == "attn_temperature_tuning")) continue;
    const Field field = holder[key];
    if (key == "attn_temperature_tuning" && field.is_bool() && field.as<bool>()) return field;
    if (key == "index_topk" && field) return field;
    const std::optional<double> followed = followed_number(key, convention);
    if (followed && field.is_number() && std::abs(field.as<double>() - *followed) > 1e-6 * *followed)
      return field;
  }
  const std::pair<const char*, bool> switches[] = {
      {"scale_attn_weights", true}, {"scale_attn_by_inverse_layer_idx", false},
      {"mup_use_scaling", false},   {"alibi", false},
      {"use_alibi", false},         {"use_logn_attn", false}};
  for (const auto& [key, followed] : switches) {
    if (holder[key].value_or(followed) != followed) return holder[key];
  }
  return {};
}

}  // namespace

void replace_scaling(Convention& convention, const Scaling& scaling) {
  const double old_gain = deepseek_gain(convention.scaling);
  if (old_gain != 1 && convention.score_gain == old_gain) convention.score_gain = deepseek_gain(scaling);
  convention.scaling = scaling;
}

void read_scores(const Field& text, const LanguageFacts& facts, Convention& convention) {
  convention.unsupported_scores = facts.unsupported_scores;
  const double head_dim = convention.rotary.head_dim;
  if (has_latent_attention(facts)) {
    convention.score_gain = deepseek_gain(convention.scaling);
  } else if (facts.quirk == Quirk::kGemma2 || facts.quirk == Quirk::kGemma3) {
    const double scalar = text["query_pre_attn_scalar"].value_or(256.0);
    require_positive("query_pre_attn_scalar", scalar);
    convention.score_gain = std::sqrt(head_dim / scalar);
    if (facts.quirk == Quirk::kGemma2 && !is_null(text, "attn_logit_softcapping")) {
      convention.score_cap = text["attn_logit_softcapping"].value_or(50.0);
    }
  } else if (facts.quirk == Quirk::kGranite || facts.quirk == Quirk::kGraniteHybrid) {
    convention.score_gain = text["attention_multiplier"].value_or(1.0) * std::sqrt(head_dim);
  } else if (facts.quirk == Quirk::kGemma4) {
    // The softmax scale is 1 in every layer, whatever the width of its heads.
    convention.score_gain = std::sqrt(head_dim);
    for (LayerGroup& group : convention.layer_groups) group.score_gain = std::sqrt(group.rotary.head_dim);
  }
}

void note_unread_scores(const Field& holder, Quirk quirk, Convention& convention) {
  if (!convention.unsupported_scores.empty()) return;
  if (const Field key = key_asking_for_other_scores(holder, quirk, convention)) {
    convention.unsupported_scores =
        fmt::format("{:.200}, which transformers ignores for this model_type", key);
  }
}

}  // namespace polyrope
