#include "vlm/chat/context_room.h"

#include <fmt/core.h>

#include "polyrope/vlm/engine.h"

namespace polyrope::vlm {

void ContextRoom::take(Index tokens) {
  taken_ += tokens;
  if (!limit_ || taken_ < *limit_) return;
  throw PromptTooLong(fmt::format(
      "the prompt has at least {} tokens, which leaves no room for an answer in the context of {}; give "
      "less text, or fewer or smaller images and frames",
      taken_, *limit_));
}

void ContextRoom::take(std::string_view text, const Tokenizer& tokenizer) {
  constexpr std::size_t kPieceBytes = 4096;
  constexpr Index kTokensOfTheCuts = 8;  // a piece's ends may split a word
  Utf8Stream characters;
  for (std::size_t at = 0; limit_ && at < text.size(); at += kPieceBytes) {
    const Index tokens = std::ssize(tokenizer.encode(characters.push(text.substr(at, kPieceBytes))));
    take(std::max<Index>(tokens - kTokensOfTheCuts, 0));
  }
}

}  // namespace polyrope::vlm
