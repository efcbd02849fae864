#pragma once

// What a config.json does not say: each family's layout, and the values that its files may leave out.

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "polyrope/convention.h"

namespace polyrope {

/// Families whose files need more than the common keys.
enum class Quirk {
  kNone,
  kPhi3,           ///< older names for LongRoPE, and a trained length beside the block
  kGptNeoX,        ///< rotary_pct
  kRotaryDim,      ///< rotary_dim counts the rotated channels
  kFalcon,         ///< may have ALiBi in place of RoPE
  kHunyuan,        ///< "dynamic" with an alpha is a fixed NTK scaling
  kGranite,        ///< attention_multiplier
  kGraniteHybrid,  ///< the same, and position_embedding_type may switch RoPE off
  kDeepSeekV2,     ///< latent attention: only the last channels of a head rotate
  kDeepSeekV3,     ///< the same, and rope_interleave chooses the pairing
  kGemma2,         ///< query_pre_attn_scalar and a cap on the scores
  kMinistral3,     ///< a query gain
  // In the rest, layers differ.
  kGemma3,   ///< sliding layers have their own table; query_pre_attn_scalar
  kGemma4,   ///< sliding layers have their own table and head width; a softmax scale of 1
  kOlmo3,    ///< sliding layers are not scaled
  kLlama4,   ///< no_rope_layers, which have a query gain
  kSmolLm3,  ///< no_rope_layers
  kCohere2,  ///< full-attention layers do not rotate
  kExaone4,  ///< the same, if any layers slide
  kMllama,   ///< cross-attention layers do not rotate
  kHybrid,   ///< most layers have linear attention
};

/// A language model's layout, and the defaults of its config class in transformers.
struct LanguageFacts {
  int hidden_size = 4096;
  int heads = 32;
  int head_dim = 0;  ///< 0: hidden_size / heads
  double base = 10000;
  double length = 32768;
  /// The default of num_hidden_layers. Only families whose layers differ need it.
  int layers = 0;
  /// The share of a head that rotates. Unset: the family always rotates all of it.
  std::optional<double> partial;
  Pairing pairing = Pairing::kHalf;
  /// In the order of mrope_section. Empty for a 1-D model.
  std::vector<Section> sections;
  Order order = Order::kBlocked;
  Placement placement;
  Quirk quirk = Quirk::kNone;
  /// The default of qk_nope_head_dim, in latent attention.
  int unrotated = 128;
  /// The default of rotary_dim. 0: as `partial` says.
  int rotary_dim = 0;
  /// The RoPE block, in JSON, of a config that has none.
  std::string_view usual_block = "{}";
  /// What the family does to its scores with weights of its own, which attention cannot follow.
  std::string_view unsupported_scores;
};

/// The same for a vision encoder.
struct EncoderFacts {
  std::string_view width_key = "hidden_size";
  int width = 1280;
  int heads = 16;
  int head_dim = 0;  ///< 0: width / heads
  /// False: it has learned positions only, and the fields below do not apply.
  bool rotates = true;
  double base = 10000;
  bool columns_first = false;
  Order order = Order::kBlocked;
  Ladder ladder = Ladder::kPerAxis;
  Pairing pairing = Pairing::kHalf;
  double top_frequency = 1;
  GridPlacement patches = {.rule = Rule::kPatches};
  /// Whether the softmax scale is 1, not 1 / sqrt(head_dim).
  bool unscaled_scores = false;
};

struct Family {
  /// The values of model_type.
  std::vector<std::string_view> types;
  std::optional<LanguageFacts> language;
  /// For a wrapper, which has no `language`: the default of text_config's model_type.
  std::string_view text_type;
  /// Whether the language model's settings may stand at the top level instead.
  bool may_be_flat = false;
  /// If the model_type can wrap several vision encoders: the model_type of the one that `encoder` describes.
  std::string_view vision_type;
  std::optional<EncoderFacts> encoder;
  PictureSettings images = {.sizing = Sizing::kUnknown};
  /// Whether the preprocessor's pixel limits count a still image temporal_patch_size times, as GLM's do.
  bool limits_count_frames = false;

  bool has_language() const { return language || !text_type.empty(); }
};

/// Every supported family. A new one is a row in families.cpp or, if its positions are 1-D, in
/// text_families.cpp.
const std::vector<Family>& families();
std::vector<Family> text_families();
std::vector<Family> wrapper_families();

/// Throws, naming the type, if it is not supported.
const Family& family_of(const std::string& model_type);

}  // namespace polyrope
