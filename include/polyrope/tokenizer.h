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
#include "polyrope/utf8_stream.h"

namespace polyrope {

using TokenId = std::int32_t;

struct TokenizerFile;

/// A BPE tokenizer: byte-level, as in Qwen, GLM, Llama 3 and SmolLM, or with byte fallback, as in Llama 2,
/// Mistral, Gemma and PaddleOCR-VL. It is immutable, and shareable between threads.
class Tokenizer {
 public:
  /// Reads a Hugging Face tokenizer.json, and refuses by name any step that it does not implement. For Llama
  /// 2's form, a tokenizer_config.json beside it says where spaces are prepended, as in transformers.
  static Tokenizer load(const std::filesystem::path& file);
  /// A copy in which this token is special, so that no text can spell it.
  Tokenizer with_special(TokenId id) const;

  /// Encodes UTF-8 text. The name of a special token is spelled out like any other text.
  std::vector<TokenId> encode(std::string_view text) const;
  /// Valid UTF-8: bytes that form no character become U+FFFD. A tokenizer that prepends a space to a
  /// text drops one here.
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
  friend class DecodeStream;

  /// The text begins a prompt unless `ids` has tokens already or it `continues` one.
  void encode_onto(std::vector<TokenId>& ids, std::string_view text, bool continues) const;

  std::shared_ptr<const TokenizerFile> file_;
  std::shared_ptr<const std::vector<bool>> special_;  // by id
};

/// Builds a prompt from trusted markup and untrusted text. Neighbouring pieces are encoded together, so the
/// ids are those of the joined string, except that text never becomes a special token.
class TokenWriter {
 public:
  explicit TokenWriter(Tokenizer tokenizer) : tokenizer_(std::move(tokenizer)) {}

  void text(std::string_view text) { pending_ += text; }
  /// Here the names of special tokens stand for those tokens.
  void markup(std::string_view markup);

  /// The ids of all that was written since the last call. What follows continues the same prompt, as
  /// after a special token.
  std::vector<TokenId> take();

 private:
  void encode_pending();

  Tokenizer tokenizer_;
  std::string pending_;
  std::vector<TokenId> ids_;
  bool continues_ = false;
};

/// Decodes a text while it is generated. The pieces are valid UTF-8, and add up to Tokenizer::decode of all
/// the ids.
class DecodeStream {
 public:
  explicit DecodeStream(Tokenizer tokenizer) : tokenizer_(std::move(tokenizer)) {}

  /// The text that these tokens add. An unfinished character is held back.
  std::string push(std::span<const TokenId> ids);
  std::string push(TokenId id) { return push(std::span(&id, 1)); }
  /// U+FFFD if a character was left unfinished.
  std::string finish() { return characters_.finish(); }

 private:
  Tokenizer tokenizer_;
  Utf8Stream characters_;
  bool at_start_ = true;
};

}  // namespace polyrope
