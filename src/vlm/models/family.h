#pragma once

#include <optional>
#include <string>
#include <vector>

#include "conventions/families.h"
#include "polyrope/vlm/marks.h"

namespace polyrope::vlm {

/// What a checkpoint calls the modules of a transformer block. Where several are listed, they become one
/// projection. Two MLP inputs are a gate and the values that it gates.
struct BlockNames {
  std::string attention_norm;
  std::vector<std::string> qkv;
  std::string attention_output;
  std::string mlp_norm;
  std::vector<std::string> mlp_inputs;
  std::string mlp_output;
};

/// A norm, the joining of a token's patches, and one or two projections.
struct MergerNames {
  std::string norm;
  std::string hidden;  ///< empty: there is none
  std::string output;
};

/// The values of the vision_config keys that a published file may leave out. The width and the heads are in
/// conventions/families.cpp.
struct EncoderDefaults {
  int depth = 0;
  int mlp_width = 0;  ///< 0: mlp_ratio times the width
  int positions = 0;  ///< rows of the learned table; 0 if there is none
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
  std::string blocks;
  BlockNames block;
  bool rms_norms = false;
  MergerNames merger;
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

  /// If so, a video's frames are tiles too, and there is no video token.
  bool tiled() const { return !tile_label.empty(); }
};

/// All that sets one Network apart. The layers know only this, never a model's name. The defaults are
/// Llama's.
struct Family {
  std::string model_type;
  /// The prefixes under which the decoder's tensors may be stored.
  std::vector<std::string> prefixes = {"model."};
  bool qkv_bias = false;
  bool head_norms = false;
  /// The default of the config's key: the layers from this one on may slide. Unset: the network has no
  /// window.
  std::optional<int> max_window_layers;
  /// The default of rms_norm_eps.
  float epsilon = 1e-6F;
  /// Stands in for a chat template that the checkpoint lacks. Empty: nothing can be assumed.
  std::string usual_template;
  /// In a text model, it has no prefixes.
  EncoderLayout encoder;
  VisualMarkup markup;
  MarkUnits mark_units = MarkUnits::kNone;

  bool has_vision() const { return !encoder.prefixes.empty(); }
};

/// Each family has a file of its name. A new one also needs a Network, in conventions/families.h.
Family llama_family();
Family qwen2_family();
Family qwen3_family();
Family qwen2_vl_family();
Family qwen2_5_vl_family();
Family qwen3_vl_family();
Family idefics3_family();

/// Refuses a model_type whose network cannot be run here.
Family family_of(const std::string& model_type);

}  // namespace polyrope::vlm
