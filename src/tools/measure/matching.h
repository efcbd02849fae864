// When a model's reply counts as an accepted answer.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace polyrope::cli {

enum class Match {
  kContains,  ///< the answer's words come in the reply, one after another
  kExact,     ///< the reply has no other words
};

/// The words of a UTF-8 text, under Unicode's NFKC case folding and without punctuation. A number such as
/// -3.5 or 1,200 is one word. So is each symbol, and each character of Chinese, Japanese and Korean.
std::vector<std::u32string> words_of(std::string_view text);

bool matches(std::string_view reply, std::string_view answer, Match rule);

}  // namespace polyrope::cli
