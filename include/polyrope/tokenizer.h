#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "polyrope/types.h"

namespace polyrope {

using TokenId = std::int32_t;

/// A byte-level BPE tokenizer, as Qwen, Llama 3 and SmolLM use. It is immutable, and shareable between
/// threads.
class Tokenizer {
 public:
  /// Reads a Hugging Face tokenizer.json. Any other kind of model, normalizer or pre-tokenizer is refused.
  static Tokenizer load(const std::filesystem::path& file);

  /// Encodes UTF-8 text. The name of a special token is spelled out like any other text.
  std::vector<TokenId> encode(std::string_view text) const;
  /// Valid UTF-8: bytes that form no character become U+FFFD.
  std::string decode(std::span<const TokenId> ids) const;

  /// A token's bytes, which may be part of a character. Empty for an id that the vocabulary does not use.
  std::string_view bytes_of(TokenId id) const;
  /// The id of an added token, such as "<|im_end|>".
  std::optional<TokenId> added_token(std::string_view name) const;
  /// What the model expects before a text with no chat format: Llama's begin-of-text token, or nothing.
  std::span<const TokenId> opening() const;
  /// The largest id + 1.
  Index size() const;

 private:
  friend class TokenWriter;
  struct Tables;

  std::shared_ptr<const Tables> tables_;
};

/// Builds a prompt from trusted markup and untrusted text. Neighbouring pieces are encoded together, so the
/// ids are those of the joined string, except that text never becomes a special token.
class TokenWriter {
 public:
  explicit TokenWriter(Tokenizer tokenizer) : tokenizer_(std::move(tokenizer)) {}

  void text(std::string_view text) { pending_ += text; }
  /// Here the names of special tokens stand for those tokens.
  void markup(std::string_view markup);

  /// The ids of all that was written since the last call.
  std::vector<TokenId> take();

 private:
  void encode_pending();

  Tokenizer tokenizer_;
  std::string pending_;
  std::vector<TokenId> ids_;
};

}  // namespace polyrope
