#include "tools/measure/matching.h"

#include <utf8proc.h>

#include <algorithm>

namespace polyrope::cli {
namespace {

std::u32string folded(std::string_view text) {
  const auto fold = [&](std::u32string& to) {
    return utf8proc_decompose(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                              reinterpret_cast<utf8proc_int32_t*>(to.data()), std::ssize(to),
                              static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_COMPAT |
                                                             UTF8PROC_CASEFOLD | UTF8PROC_IGNORE));
  };
  std::u32string characters;
  characters.resize(std::max<utf8proc_ssize_t>(fold(characters), 0));
  fold(characters);
  characters.resize(utf8proc_normalize_utf32(reinterpret_cast<utf8proc_int32_t*>(characters.data()),
                                             std::ssize(characters), UTF8PROC_COMPOSE));
  std::ranges::replace(characters, U'−', U'-');
  return characters;
}

bool is_digit(char32_t character) { return U'0' <= character && character <= U'9'; }

}  // namespace

std::vector<std::u32string> words_of(std::string_view text) {
  const std::u32string characters = folded(text);
  std::vector<std::u32string> words;
  bool in_word = false;
  for (std::size_t at = 0; at < characters.size(); ++at) {
    const char32_t each = characters[at];
    const auto code = static_cast<utf8proc_int32_t>(each);
    const char category = utf8proc_category_string(code)[0];  // Letter, Mark, Number, Symbol, ...
    const bool is_sign = each == U'-' && !in_word;
    const bool is_separator =
        in_word && is_digit(characters[at - 1]) && std::u32string_view(U".,:/").contains(each);
    const bool joins = std::string_view("LMN").contains(category) ||
                       ((is_sign || is_separator) && is_digit(characters[at + 1]));
    // Markdown's backtick is a symbol to Unicode.
    if (!joins && (category != 'S' || each == U'`')) {
      in_word = false;
      continue;
    }
    const bool stands_alone = !joins || utf8proc_charwidth(code) == 2;
    if (stands_alone || !in_word) words.emplace_back();
    words.back() += each;
    in_word = !stands_alone;
  }
  return words;
}

bool matches(std::string_view reply, std::string_view answer, Match rule) {
  const std::vector<std::u32string> said = words_of(reply), wanted = words_of(answer);
  return rule == Match::kExact ? said == wanted : std::ranges::contains_subrange(said, wanted);
}

}  // namespace polyrope::cli
