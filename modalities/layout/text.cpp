#include "layout/text.h"

#include <iconv.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "layout/draft.h"

namespace polyrope::layout {

namespace {

std::string as_utf8(std::string_view bytes) {
  if (is_ascii(bytes)) return std::string(bytes);
  // PowerShell writes UTF-16 when a tool's output is sent to a file.
  const bool wide = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  const char* encoding = wide ? "UTF-16" : "UTF-8";
  std::string text(wide ? bytes.size() * 3 / 2 : bytes.size(), '\0');
  char *in = const_cast<char*>(bytes.data()), *out = text.data();
  std::size_t unread = bytes.size(), unwritten = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  require(reinterpret_cast<std::intptr_t>(converter) != -1, "this system cannot decode {}", encoding);
  iconv(converter, &in, &unread, &out, &unwritten);
  iconv_close(converter);
  text.resize(text.size() - unwritten);
  if (unread > 0)
    fail("{}: this is not {} text; save the file as UTF-8", place_at(text, text.size()), encoding);
  return text;
}

}  // namespace

bool is_ascii(std::string_view text) {
  unsigned char bits = 0;  // with no early exit, the loop vectorises
  for (const char byte : text) bits |= byte;
  return bits < 0x80;
}

std::string decoded(std::string_view bytes) {
  std::string text = as_utf8(bytes);
  if (text.starts_with("\uFEFF")) text.erase(0, 3);
  std::size_t length = std::min(text.find('\r'), text.size());
  for (std::size_t at = length; at < text.size(); ++at) {
    if (text[at] != '\r' || text[at + 1] != '\n') text[length++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(length);
  return text;
}

std::string_view trimmed(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\r", "\n", "\f", "\u00A0"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string collapsed(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const bool space = kSpaces.contains(c);
    if (!space || !result.ends_with(' ')) result += space ? ' ' : c;
  }
  return result;
}

bool among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::contains(words, word);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t at = 0; at <= text.size(); at += pieces.back().size() + 1) {
    pieces.push_back(text.substr(at, text.find(separator, at) - at));
  }
  return pieces;
}

std::vector<double> numbers_in(std::string_view text, std::string_view separators) {
  std::vector<double> numbers;
  for (std::size_t at = 0; (at = text.find_first_not_of(separators, at)) != std::string_view::npos;) {
    const std::string_view word = text.substr(at, text.find_first_of(separators, at) - at);
    const auto [end, error] = std::from_chars(word.begin(), word.end(), numbers.emplace_back());
    if (error != std::errc() || end != word.end() || !(std::abs(numbers.back()) <= kMaxCoordinate)) return {};
    at += word.size();
  }
  return numbers;
}

}  // namespace polyrope::layout
