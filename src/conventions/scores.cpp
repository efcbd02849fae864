// What a config.json says about attention scores: their scale, their cap, and what attention cannot follow.
#include "conventions/scores.h"

#include <cmath>
#include <utility>

#include "base/bounds.h"
#include "conventions/checkpoint.h"
#include "rotary/scaled_frequencies.h"

namespace polyrope {
namespace {

double deepseek_gain(const Scaling& scaling) {
  return std::pow(yarn_magnitude(scaling.factor, scaling.mscale_all_dim), 2);
}

void read_family_scores(const Field& text, const LanguageFacts& facts, Convention& convention) {
  const double head_dim = convention.rotary.head_dim;
  if (facts.quirk == Quirk::kDeepSeekV2 || facts.quirk == Quirk::kDeepSeekV3) {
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
  } else if (facts.quirk == Quirk::kGptOss) {
    convention.unsupported_scores = "gpt_oss's learned attention sinks";
  } else if (facts.quirk == Quirk::kGemma4) {
    // The softmax scale is 1 in every layer, whatever the width of its heads.
    convention.score_gain = std::sqrt(head_dim);
    for (LayerGroup& group : convention.layer_groups) group.score_gain = std::sqrt(group.rotary.head_dim);
  }
}

// The first key that asks for other scores than the convention gives. transformers would ignore it for this
// model_type, and other engines or the checkpoint's own code may not, so neither result can be called the
// model's.
Field key_asking_for_other_scores(const Field& text, const Convention& convention) {
  const double scale = convention.score_gain / std::sqrt(convention.rotary.head_dim);
  const std::pair<const char*, double> numbers[] = {{"attn_logit_softcapping", convention.score_cap},
                                                    {"query_pre_attn_scalar", 1 / (scale * scale)},
                                                    {"attention_multiplier", scale}};
  for (const auto& [key, followed] : numbers) {
    if (std::abs(text[key].value_or(followed) - followed) > 1e-6 * followed) return text[key];
  }
  const std::pair<const char*, bool> switches[] = {{"scale_attn_weights", true},
                                                   {"scale_attn_by_inverse_layer_idx", false},
                                                   {"alibi", false},
                                                   {"use_alibi", false},
                                                   {"use_logn_attn", false}};
  for (const auto& [key, followed] : switches) {
    if (text[key].value_or(followed) != followed) return text[key];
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
  read_family_scores(text, facts, convention);
  if (const Field key = key_asking_for_other_scores(text, convention)) {
    convention.unsupported_scores = fmt::format("{}, which transformers ignores for this model_type", key);
  }
}

}  // namespace polyrope
