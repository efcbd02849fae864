#pragma once

#include <algorithm>
#include <filesystem>
#include <vector>

#include "polyrope/activation.h"
#include "polyrope/vlm/sampler.h"
#include "vlm/models/family.h"

namespace polyrope::vlm {

/// A stack of transformer blocks: the decoder's or the vision encoder's.
struct StackShape {
  Index depth = 0;
  Index width = 0;
  Index heads = 0;
  Index key_heads = 0;
  Index head_dim = 0;
  Index mlp_width = 0;
  Activation activation = Activation::kSilu;
  NormStyle norms;
  bool gated_attention = false;
  bool qkv_bias = true;
  bool output_bias = true;
  bool mlp_bias = true;
};

struct DeltaNetShape {
  Index key_heads = 0;
  Index value_heads = 0;
  Index key_dim = 0;
  Index value_dim = 0;
  Index taps = 0;
};

/// A checkpoint's config.json and generation_config.json, checked, with the defaults filled in.
struct Architecture {
  Family family;

  StackShape decoder;
  /// The decoder's layers that have a Gated DeltaNet in place of attention.
  std::vector<int> recurrent_layers;
  DeltaNetShape delta_net;
  Index vocabulary = 0;
  bool tied_embeddings = false;
  std::vector<TokenId> stop_tokens;
  Sampling sampling;

  StackShape encoder;
  bool encoder_rotates = false;
  /// The size of the learned position table, in one of two ways: see EncoderDefaults.
  Index position_rows = 0;
  Index image_size = 0;
  /// In an encoder with window attention, the blocks that attend over the whole image.
  std::vector<int> full_attention_blocks;
  /// The blocks whose outputs are also added after the decoder's first layers.
  std::vector<int> deepstack_blocks;
  TokenId image_token = 0;
  /// The image's, unless videos have a token of their own.
  TokenId video_token = 0;

  bool is_recurrent(Index layer) const { return std::ranges::contains(recurrent_layers, layer); }
};

Architecture read_architecture(const std::filesystem::path& folder);

}  // namespace polyrope::vlm
