#pragma once

#include <bitset>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "polyrope/tokenizer.h"

namespace polyrope {

/// Tokens that are found in a text by name, before any merge: the leftmost first, and there the longest.
class AddedTokens {
 public:
  struct Token {
    std::string name;
    TokenId id = 0;
  };

  AddedTokens() = default;
  /// No name may be empty.
  explicit AddedTokens(std::vector<Token> tokens);

  std::optional<TokenId> find(std::string_view name) const;

  /// Walks through `text`, handing over the tokens whose flag in `special` equals `kind`, and the non-empty
  /// stretches between them.
  template <class OnText, class OnToken>
  void scan(std::string_view text, const std::vector<bool>& special, bool kind, const OnText& on_text,
            const OnToken& on_token) const {
    for (std::size_t at = 0; at < text.size();) {
      const bool may_begin = first_bytes_[static_cast<unsigned char>(text[at])];
      const Token* token = may_begin ? longest_prefix(text.substr(at), special, kind) : nullptr;
      if (token == nullptr) {
        ++at;
        continue;
      }
      if (at > 0) on_text(text.substr(0, at));
      on_token(token->id);
      text.remove_prefix(at + token->name.size());
      at = 0;
    }
    if (!text.empty()) on_text(text);
  }

 private:
  const Token* longest_prefix(std::string_view text, const std::vector<bool>& special, bool kind) const;

  std::vector<Token> tokens_;  // sorted by name
  std::bitset<256> first_bytes_;
};

}  // namespace polyrope
