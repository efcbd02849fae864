#pragma once

#include <string>
#include <string_view>

#include "vlm/chat/jinja/budget.h"

namespace polyrope::vlm::jinja {

/// Taint tracking: this bit marks a character that came from a message rather than from the template. It
/// travels with the character through slices, joins and filters, and comparisons ignore it.
inline constexpr char32_t kUntrusted = 0x8000'0000;

constexpr char32_t code_of(char32_t c) { return c & ~kUntrusted; }
constexpr bool is_untrusted(char32_t c) { return (c & kUntrusted) != 0; }

struct TaintBlindTraits : std::char_traits<char32_t> {
  static constexpr bool eq(char32_t a, char32_t b) { return code_of(a) == code_of(b); }
  static constexpr bool lt(char32_t a, char32_t b) { return code_of(a) < code_of(b); }
  static int compare(const char32_t* a, const char32_t* b, std::size_t count);
  static const char32_t* find(const char32_t* text, std::size_t count, char32_t wanted);
};

/// A string of code points, which is what Python counts and indexes.
using Text = std::basic_string<char32_t, TaintBlindTraits, Metered<char32_t>>;
using TextView = std::basic_string_view<char32_t, TaintBlindTraits>;
inline constexpr std::size_t kNowhere = TextView::npos;

/// Refuses bytes that are not UTF-8. `taint` is kUntrusted or 0, and is added to every character.
Text from_utf8(std::string_view bytes, char32_t taint = 0);
std::string to_utf8(TextView text);

/// Unlike the standard library's searches, these count their work against the Budget.
std::size_t find_first(TextView text, TextView part);
std::size_t find_last(TextView text, TextView part);

/// Classes of characters, as Python's str defines them.
bool is_space(char32_t c);
bool is_digit(char32_t c);
bool is_letter(char32_t c);
bool is_lower(char32_t c);
bool is_upper(char32_t c);
bool is_printable(char32_t c);
/// A letter, a digit or an underscore.
bool is_word(char32_t c);

TextView without_leading_space(TextView text);
TextView without_trailing_space(TextView text);

Text lowered(TextView text);
Text uppered(TextView text);
/// The first character in upper case, and the others in lower case.
Text capitalized(TextView text);
Text html_escaped(TextView text);

}  // namespace polyrope::vlm::jinja
