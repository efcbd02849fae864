#include "vlm/chat/jinja/text.h"

#include <utf8proc.h>

#include "base/require.h"

namespace polyrope::vlm::jinja {
namespace {

utf8proc_int32_t code_point(char32_t c) { return static_cast<utf8proc_int32_t>(code_of(c)); }

utf8proc_category_t category_of(char32_t c) {
  Budget::scan(4);
  return utf8proc_category(code_point(c));
}

bool matches_at(TextView text, TextView part, std::size_t at) {
  std::size_t same = 0;
  while (same < part.size() && TaintBlindTraits::eq(text[at + same], part[same])) ++same;
  Budget::scan(same + 8);  // starting a comparison costs as much as several characters
  return same == part.size();
}

bool is_cased(char32_t c) { return is_lower(c) || is_upper(c); }

}  // namespace

int TaintBlindTraits::compare(const char32_t* a, const char32_t* b, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    if (!eq(a[i], b[i])) return lt(a[i], b[i]) ? -1 : 1;
  }
  return 0;
}

const char32_t* TaintBlindTraits::find(const char32_t* text, std::size_t count, char32_t wanted) {
  for (std::size_t i = 0; i < count; ++i) {
    if (eq(text[i], wanted)) return text + i;
  }
  return nullptr;
}

Text from_utf8(std::string_view bytes, char32_t taint) {
  Text text;
  text.reserve(bytes.size());
  const auto* data = reinterpret_cast<const utf8proc_uint8_t*>(bytes.data());
  for (utf8proc_ssize_t at = 0; at < std::ssize(bytes);) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length = utf8proc_iterate(data + at, std::ssize(bytes) - at, &code);
    require(length > 0, "the text is not UTF-8: byte {} is {:#04x}", at, data[at]);
    text += static_cast<char32_t>(code) | taint;
    at += length;
  }
  return text;
}

std::string to_utf8(TextView text) {
  Budget::scan(4 * text.size());
  std::string bytes;
  for (const char32_t c : text) {
    utf8proc_uint8_t encoded[4];
    const utf8proc_ssize_t length = utf8proc_encode_char(code_point(c), encoded);
    bytes.append(reinterpret_cast<const char*>(encoded), length);
  }
  return bytes;
}

std::size_t find_first(TextView text, TextView part) {
  for (std::size_t at = 0; at + part.size() <= text.size(); ++at) {
    if (matches_at(text, part, at)) return at;
  }
  return kNowhere;
}

std::size_t find_last(TextView text, TextView part) {
  for (std::size_t end = text.size() + 1; end > part.size(); --end) {
    if (matches_at(text, part, end - 1 - part.size())) return end - 1 - part.size();
  }
  return kNowhere;
}

bool is_space(char32_t c) {
  c = code_of(c);
  if (c < 0x80) return (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= ' ');
  return c == 0x85 || (category_of(c) >= UTF8PROC_CATEGORY_ZS && category_of(c) <= UTF8PROC_CATEGORY_ZP);
}

bool is_digit(char32_t c) { return category_of(c) == UTF8PROC_CATEGORY_ND; }

bool is_letter(char32_t c) {
  return category_of(c) >= UTF8PROC_CATEGORY_LU && category_of(c) <= UTF8PROC_CATEGORY_LO;
}

bool is_lower(char32_t c) { return category_of(c) == UTF8PROC_CATEGORY_LL; }

bool is_upper(char32_t c) { return category_of(c) == UTF8PROC_CATEGORY_LU; }

bool is_printable(char32_t c) {
  return code_of(c) == ' ' ||
         (category_of(c) != UTF8PROC_CATEGORY_CN && category_of(c) < UTF8PROC_CATEGORY_ZS);
}

bool is_word(char32_t c) { return is_letter(c) || is_digit(c) || code_of(c) == '_'; }

TextView without_leading_space(TextView text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  return text;
}

TextView without_trailing_space(TextView text) {
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

Text lowered(TextView text) {
  Text lower(text);
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool final_sigma = code_of(text[i]) == U'Σ' && i > 0 && is_cased(text[i - 1]) &&
                             (i + 1 == text.size() || !is_cased(text[i + 1]));
    lower[i] = (final_sigma ? U'ς' : utf8proc_tolower(code_point(text[i]))) | (text[i] & kUntrusted);
  }
  return lower;
}

Text uppered(TextView text) {
  Text upper;
  for (const char32_t c : text) {
    const bool sharp_s = code_of(c) == U'ß';
    upper.append(sharp_s ? 2 : 1, (sharp_s ? U'S' : utf8proc_toupper(code_point(c))) | (c & kUntrusted));
  }
  return upper;
}

Text capitalized(TextView text) {
  return text.empty() ? Text() : uppered(text.substr(0, 1)) + lowered(text).substr(1);
}

Text html_escaped(TextView text) {
  constexpr TextView kSpecial = U"&<>'\"";
  constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  Text escaped;
  for (const char32_t c : text) {
    const std::size_t special = kSpecial.find(c);
    if (special == kNowhere) {
      escaped += c;
    } else {
      escaped += from_utf8(kEntities[special], c & kUntrusted);
    }
  }
  return escaped;
}

}  // namespace polyrope::vlm::jinja
