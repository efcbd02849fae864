#include "text/added_tokens.h"

#include <algorithm>
#include <span>

namespace polyrope {

AddedTokens::AddedTokens(std::vector<Token> tokens) : tokens_(std::move(tokens)) {
  std::ranges::stable_sort(tokens_, {}, &Token::name);
  for (const Token& token : tokens_) first_bytes_.set(static_cast<unsigned char>(token.name[0]));
}

std::optional<TokenId> AddedTokens::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(tokens_, name, std::less(), &Token::name);
  return found != tokens_.end() && found->name == name ? std::optional(found->id) : std::nullopt;
}

const AddedTokens::Token* AddedTokens::longest_prefix(std::string_view text, const std::vector<bool>& special,
                                                      bool kind) const {
  // Each byte narrows the sorted list, as in a trie: Gemma has thousands of names that begin with "<".
  const Token* longest = nullptr;
  std::span<const Token> rivals = tokens_;
  for (std::size_t at = 0; at < text.size() && !rivals.empty(); ++at) {
    const auto byte_of = [&](const Token& token) { return std::string_view(token.name).substr(at, 1); };
    rivals = std::ranges::equal_range(rivals, text.substr(at, 1), {}, byte_of);
    if (!rivals.empty() && rivals[0].name.size() == at + 1 && special[rivals[0].id] == kind)
      longest = rivals.data();
  }
  return longest;
}

}  // namespace polyrope
