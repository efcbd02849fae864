#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/letter_case.h"
#include "base/text_place.h"

namespace polyrope::layout {

inline constexpr std::string_view kSpaces = " \t\r\n\f";

/// UTF-8, or UTF-16 after a byte-order mark, as UTF-8 with no mark and with every line ending in \n.
std::string decoded(std::string_view bytes);

bool is_ascii(std::string_view text);
/// Without white space, or no-break spaces, at either end.
std::string_view trimmed(std::string_view text);
/// With each run of white space as one space, as a browser shows it.
std::string collapsed(std::string_view text);
bool among(std::string_view word, std::initializer_list<std::string_view> words);
/// The pieces between the separators, empty ones too.
std::vector<std::string_view> split(std::string_view text, char separator);
/// The numbers between the separators. None if anything else is there, or a number is too large for a box.
std::vector<double> numbers_in(std::string_view text, std::string_view separators = kSpaces);

}  // namespace polyrope::layout
