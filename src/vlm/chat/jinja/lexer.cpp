#include "vlm/chat/jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "base/require.h"

namespace polyrope::vlm::jinja {
namespace {

constexpr TextView kDecimalDigits = U"0123456789";

/// With line feeds alone, and without one at the very end.
Text normalized(TextView source) {
  Text text;
  for (std::size_t at = 0; at < source.size(); ++at) {
    if (!source.substr(at).starts_with(U"\r\n")) text += source[at] == '\r' ? '\n' : source[at];
  }
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

template <class Number, class... Base>
Number number_in(TextView text, Base... base) {
  std::string digits = to_utf8(text);
  std::erase(digits, '_');
  Number number{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, base...);
  require(error == std::errc() && end == digits.data() + digits.size(), "'{:.40}' is no number, or too large",
          digits);
  return number;
}

class Lexer {
 public:
  Lexer(TextView source, int& line) : source_(source), rest_(source), line_(line) {}

  std::vector<Token> run() {
    while (!rest_.empty()) {
      read_data(next_tag());
      if (take_tag(U"raw", /*trims_line=*/false)) {
        read_raw();
      } else if (take(U"{#")) {
        skip_comment();
      } else if (!rest_.empty()) {
        read_tag();
      }
    }
    emit(Token::kEnd, U"");
    return std::move(tokens_);
  }

 private:
  void emit(Token::Kind kind, Value value) { tokens_.push_back({kind, std::move(value), line_}); }

  TextView advance(std::size_t count) {
    const TextView passed = rest_.substr(0, count);
    line_ += static_cast<int>(std::count(passed.begin(), passed.end(), U'\n'));
    rest_.remove_prefix(passed.size());
    return passed;
  }

  bool take(TextView text) { return rest_.starts_with(text) && !advance(text.size()).empty(); }
  void skip_space() { advance(rest_.size() - without_leading_space(rest_).size()); }
  bool is_at(std::size_t at, TextView choices) const {
    return at < rest_.size() && choices.find(rest_[at]) != kNowhere;
  }

  std::size_t next_tag() const {
    std::size_t at = rest_.find('{');
    while (at != kNowhere && !is_at(at + 1, U"{%#")) at = rest_.find('{', at + 1);
    return std::min(at, rest_.size());
  }

  /// Reads the text before a tag, less the white space that the tag removes.
  void read_data(std::size_t length) {
    const bool begins_line = rest_.size() == source_.size() || rest_.data()[-1] == '\n';
    TextView data = advance(length);
    if (is_at(2, U"-")) {
      data = without_trailing_space(data);
    } else if (is_at(1, U"%#") && !is_at(2, U"+")) {
      const std::size_t line_start = data.rfind('\n') + 1;
      if ((line_start > 0 || begins_line) && without_leading_space(data.substr(line_start)).empty())
        data = data.substr(0, line_start);
    }
    if (!data.empty()) emit(Token::kData, data);
  }

  /// Takes `closer` with its sign, if that is next, and the white space that it removes.
  bool take_closer(TextView closer, bool trims_line) {
    const char32_t sign = is_at(0, closer == U"}}" ? U"-" : U"-+") ? rest_[0] : 0;
    if (!rest_.substr(sign != 0 ? 1 : 0).starts_with(closer)) return false;
    advance(closer.size() + (sign != 0 ? 1 : 0));
    if (sign == '-') skip_space();
    if (sign == 0 && trims_line) take(U"\n");
    return true;
  }

  /// Whether `text` begins with a whole tag that holds this one word.
  static bool begins_with_tag(TextView text, TextView word) {
    if (!text.starts_with(U"{%")) return false;
    text = without_leading_space(text.substr(text.starts_with(U"{%-") || text.starts_with(U"{%+") ? 3 : 2));
    if (!text.starts_with(word)) return false;
    text = without_leading_space(text.substr(word.size()));
    return text.starts_with(U"%}") || text.starts_with(U"-%}") || text.starts_with(U"+%}");
  }

  bool take_tag(TextView word, bool trims_line) {
    if (!begins_with_tag(rest_, word)) return false;
    advance(rest_.find(word) + word.size());
    skip_space();
    return take_closer(U"%}", trims_line);
  }

  void read_raw() {
    std::size_t end = 0;
    while (end < rest_.size() && !begins_with_tag(rest_.substr(end), U"endraw")) ++end;
    require(end < rest_.size(), "'raw' has no 'endraw'");
    read_data(end);
    take_tag(U"endraw", /*trims_line=*/true);
  }

  void skip_comment() {
    if (is_at(0, U"-+")) advance(1);
    const std::size_t end = rest_.find(U"#}");
    require(end != kNowhere, "a comment has no end");
    advance(end > 0 && is_at(end - 1, U"-+") ? end - 1 : end);
    take_closer(U"#}", /*trims_line=*/true);
  }

  void read_tag() {
    const bool is_statement = rest_[1] == '%';
    const TextView closer = is_statement ? U"%}" : U"}}";
    emit(Token::kSymbol, advance(2));
    if (is_at(0, U"-+")) advance(1);
    // Within brackets, }} closes two dicts rather than the tag.
    int brackets = 0;
    for (skip_space(); brackets > 0 || !take_closer(closer, is_statement); skip_space()) {
      require(!rest_.empty(), "a tag has no closing {}", to_utf8(closer));
      brackets += (is_at(0, U"([{") ? 1 : 0) - (is_at(0, U")]}") ? 1 : 0);
      read_token();
    }
    tokens_.push_back({Token::kSymbol, closer, tokens_.back().line});  // not that of the space it removed
  }

  void read_token() {
    if (is_at(0, kDecimalDigits)) return emit(Token::kLiteral, read_number());
    if (is_at(0, U"'\"")) return emit(Token::kLiteral, read_string());
    if (is_word(rest_[0]))
      return emit(Token::kName,
                  advance(std::find_if_not(rest_.begin(), rest_.end(), is_word) - rest_.begin()));
    for (const TextView symbol : {U"**", U"//", U"==", U"!=", U"<=", U">="}) {
      if (take(symbol)) return emit(Token::kSymbol, symbol);
    }
    if (!is_at(0, U"+-*/%~<>=.,:|()[]{}")) fail("unexpected character '{}'", to_utf8(rest_.substr(0, 1)));
    emit(Token::kSymbol, advance(1));
  }

  std::size_t end_of_run(std::size_t from, TextView characters) const {
    return std::min(rest_.find_first_not_of(characters, from), rest_.size());
  }

  Value read_number() {
    if (rest_[0] == '0' && is_at(1, U"xXoObB")) {
      const int base = is_at(1, U"xX") ? 16 : is_at(1, U"oO") ? 8 : 2;
      return number_in<Integer>(advance(end_of_run(2, U"0123456789abcdefABCDEF_")).substr(2), base);
    }
    constexpr TextView kDigits = U"0123456789_";
    const std::size_t whole = end_of_run(0, kDigits);
    std::size_t end = whole;
    // In `rows.0.1`, the numbers are indices.
    if (rest_.data()[-1] != '.') {
      if (is_at(end, U".") && is_at(end + 1, kDecimalDigits)) end = end_of_run(end + 1, kDigits);
      const std::size_t exponent = end + (is_at(end + 1, U"+-") ? 2 : 1);
      if (is_at(end, U"eE") && is_at(exponent, kDecimalDigits)) end = end_of_run(exponent, kDigits);
    }
    return end == whole ? Value(number_in<Integer>(advance(end))) : Value(number_in<double>(advance(end)));
  }

  Text read_string() {
    const int first_line = line_;
    const TextView quote = advance(1);
    Text text;
    while (!take(quote)) {
      if (rest_.empty()) line_ = first_line;
      require(!rest_.empty(), "a string has no closing quote");
      text += take(U"\\") ? read_escape() : Text(advance(1));
    }
    return text;
  }

  /// What follows a backslash, as in Python.
  Text read_escape() {
    constexpr TextView kLetters = U"\\'\"abfnrtv", kMeanings = U"\\'\"\a\b\f\n\r\t\v";
    if (is_at(0, kLetters)) return Text(1, kMeanings[kLetters.find(advance(1))]);
    if (take(U"\n")) return {};
    if (is_at(0, U"01234567")) {
      const std::size_t digits = std::min<std::size_t>(rest_.substr(0, 3).find_first_not_of(U"01234567"), 3);
      return Text(1, number_in<std::uint32_t>(advance(digits), 8));
    }
    require(!is_at(0, U"N"), "the escape \\N is not supported");
    if (!is_at(0, U"xuU")) return U"\\";
    const std::size_t digits = is_at(0, U"x") ? 2 : is_at(0, U"u") ? 4 : 8;
    const auto code = number_in<std::uint32_t>(advance(1 + digits).substr(1), 16);
    require(code <= 0x10FFFF && (code < 0xD800 || code > 0xDFFF), "the escape {:#x} is no character", code);
    return Text(1, code);
  }

  TextView source_;
  TextView rest_;
  int& line_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source, int& line) {
  const Text text = normalized(from_utf8(source));
  require(text.find(U'\0') == kNowhere, "the template has a zero byte; save it as UTF-8");
  return Lexer(text, line).run();
}

}  // namespace polyrope::vlm::jinja
