#pragma once

// Where a config.json keeps a model's parts, and their sizes. Conventions and the models in src/vlm both read
// them through this.

#include <string>
#include <string_view>

#include "base/field.h"
#include "conventions/families.h"

namespace polyrope {

/// The blocks of a config.json. It borrows the document.
struct ModelConfig {
  /// Throws, naming the model_type, if it is not supported.
  explicit ModelConfig(const Field& config);

  /// The family of the language model: a wrapper's text_config names it. Throws if there is none.
  const Family& language_family() const;

  std::string type;
  const Family& family;
  /// The whole model, which is the thinker of an Omni checkpoint.
  Field model;
  /// The language model's settings: `model` itself, unless they have a block of their own.
  Field text;
  Field vision;
};

/// Whether a key is there and null, which for a few keys means "none" where its absence means the default.
bool is_null(const Field& block, std::string_view key);

/// A stack of transformer layers.
struct StackSizes {
  int width = 0;
  int heads = 0;
  int head_dim = 0;
  int layers = 0;  ///< 0 if unknown
};

StackSizes decoder_sizes(const Field& text, const LanguageFacts& facts);
StackSizes encoder_sizes(const Field& vision, const EncoderFacts& facts);

}  // namespace polyrope
