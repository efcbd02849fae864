#pragma once

#include <optional>
#include <string>
#include <vector>

#include "polyrope/vlm/marks.h"

namespace polyrope::vlm {

struct NormStyle {
  enum Kind { kRms, kRmsPlusOne, kLayer };  ///< kRmsPlusOne multiplies by 1 + its weights

  Kind kind = kRms;
  /// In a Family, the default of the config's key.
  float epsilon = 1e-6F;
};

/// What a checkpoint calls the modules of a transformer block. Where several are listed, they become one
/// projection. An empty name is a module that the block lacks. The defaults are Llama's.
struct BlockNames {
  std::string mixer_norm = "input_layernorm";
  std::vector<std::string> qkv = {"self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"};
  std::string mixer_output = "self_attn.o_proj";
  std::string mlp_norm = "post_attention_layernorm";
  /// If gated, the gate and then the values that it gates.
  std::vector<std::string> mlp_inputs = {"mlp.gate_proj", "mlp.up_proj"};
  std::string mlp_output = "mlp.down_proj";
  bool gated_mlp = true;
  /// QK norm, of each head.
  std::string query_norm;
  std::string key_norm;
  /// Of each branch's result, before it is added back.
  std::string mixer_post_norm;
  std::string mlp_post_norm;
};

/// A step from the vision encoder's patches to the decoder's tokens. Each projection and MLP gives the
/// decoder's width.
struct MergerStep {
  enum Kind {
    kNorm,               ///< as in the encoder's blocks
    kLayerNorm,          ///< PyTorch's, with its own epsilon
    kJoin,               ///< puts a token's patches side by side
    kJoinChannelsFirst,  ///< the same in the order of a convolution's weights
    kGelu,
    kProjection,
    kMlp,       ///< two modules, with the exact GELU between them
    kGatedMlp,  ///< gate, up and down, three times as wide inside
  };

  Kind kind;
  std::vector<std::string> modules;
  bool bias = true;
};

/// The values of the vision_config keys that a published file may leave out. The width and the heads are in
/// conventions/families.cpp.
struct EncoderDefaults {
  int depth = 0;
  int mlp_width = 0;  ///< 0: mlp_ratio times the width
  /// The learned table's rows, or else the side in pixels of the image whose patches it covers.
  int positions = 0;
  int image_size = 0;
  std::string activation;
  std::vector<int> full_attention_blocks;
  std::vector<int> deepstack_blocks;
};

struct EncoderLayout {
  /// The prefixes under which the vision encoder may be stored. The other names are relative to it.
  std::vector<std::string> prefixes;
  std::string patch_projection;
  bool patch_bias = false;
  std::string position_table;
  /// How that table is resized: see LearnedOptions.
  bool align_corners = true;
  std::string blocks;
  BlockNames block;
  NormStyle norms = {NormStyle::kLayer};
  std::string final_norm;
  /// Empty: the merger is stored with the encoder.
  std::vector<std::string> merger_prefixes;
  std::vector<MergerStep> merger;
  /// Empty: the family has no DeepStack.
  std::vector<MergerStep> deepstack_merger;
  EncoderDefaults defaults;
};

/// The markup around visual tokens.
struct VisualMarkup {
  std::string open;
  std::string close;
  /// For a tiled image: each tile's label, formatted with its row and column, and the overview's label.
  std::string tile_label;
  std::string overview_label;
  /// Text before each step of a video, formatted with its seconds. Empty: the steps share one pair of
  /// markers.
  std::string timestamp;
  bool takes_video = true;

  /// If so, a video's frames are tiles too, and there is no video token.
  bool tiled() const { return !tile_label.empty(); }
};

/// All that sets one family of models apart. The layers know only this, never a model's name. The defaults
/// are Llama's. Each family has a file in this folder: see docs/families.md.
struct Family {
  std::string model_type;
  /// The prefixes under which the decoder's tensors may be stored.
  std::vector<std::string> prefixes = {"model."};
  BlockNames block;
  NormStyle norms;
  bool qkv_bias = false;
  /// Whether q_proj also gives a sigmoid gate for each channel of attention's output.
  bool gated_attention = false;
  /// The default of the config's key: the layers from this one on may slide. Unset: the network has no
  /// window.
  std::optional<int> max_window_layers;
  /// Stands in for a chat template that the checkpoint lacks. Empty: nothing can be assumed.
  std::string usual_template;
  /// The token that opens each turn, before a line with its role. Only recurrent layers need it.
  std::string turn_marker;
  /// In a text model, it has no prefixes.
  EncoderLayout encoder;
  VisualMarkup markup;
  MarkUnits mark_units = MarkUnits::kNone;

  bool has_vision() const { return !encoder.prefixes.empty(); }
};

/// Declares NAME_family() for each NAME.cpp in this folder. The build writes the list.
#define POLYROPE_FAMILY(name) Family name##_family();
#include "family_list.inc"
#undef POLYROPE_FAMILY

/// Refuses a model_type whose network cannot be run here.
Family family_of(const std::string& model_type);

}  // namespace polyrope::vlm
