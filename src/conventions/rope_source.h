#pragma once

#include <string_view>

#include "conventions/model_config.h"
#include "rotary/scaled_frequencies.h"

namespace polyrope {

/// A language model's block in config.json, and the part of it that describes one kind of layer.
struct RopeSource {
  const Field& text;
  const LanguageFacts& facts;
  Field block;

  /// A key that may stand in the RoPE block or beside it. The one in the block wins.
  Field inner_first(std::string_view key) const { return block[key] | text[key]; }
  double longest() const {
    return (text["max_position_embeddings"] | text["n_positions"]).value_or(facts.length);
  }
  double original_length() const {
    const Field given = text["original_max_position_embeddings"] | block["original_max_position_embeddings"];
    return given.value_or(facts.quirk == Quirk::kPhi3 ? facts.length : longest());
  }
  /// The length from which a scaling of this type extends.
  double trained_length(Scaling::Type type) const {
    return needs_trained_length(type) && type != Scaling::kDynamicNtk ? original_length() : longest();
  }
  RopeSource sliding() const { return {text, facts, text["rope_parameters"]["sliding_attention"]}; }
};

inline bool has_latent_attention(const LanguageFacts& facts) {
  return facts.quirk == Quirk::kDeepSeekV2 || facts.quirk == Quirk::kDeepSeekV3;
}

inline double gemma_sliding_base(const RopeSource& sliding) {
  return (sliding.block["rope_theta"] | sliding.text["rope_local_base_freq"]).value_or(1e4);
}

Rotary read_rotary(const RopeSource& source);
Scaling read_scaling(const RopeSource& source);
/// Adds the layers that differ from `source`, whose table the convention already holds.
void read_layer_groups(const RopeSource& source, Convention& convention);

/// Refuses a key of the RoPE block that may change angles and is not followed.
void require_known_keys(const RopeSource& source);
/// Refuses a key of the RoPE block that belongs to another type of scaling, unless its value is neutral.
void require_keys_of_type(const RopeSource& source, const Scaling& scaling);
/// Refuses a RoPE setting in `holder`, which is the language model's block or one around it, that asks for
/// another table than the convention's.
void require_nothing_unread(const Field& holder, const RopeSource& source, const Convention& convention);
/// The same for a vision encoder's block.
void require_nothing_unread_in_encoder(const Field& vision, const Convention& convention);

}  // namespace polyrope
