// Python's two ways to format a string: `%` and str.format().

#include <algorithm>
#include <cmath>

#include "base/require.h"
#include "vlm/chat/jinja/operators.h"
#include "vlm/chat/jinja/printing.h"
#include "vlm/chat/jinja/unsupported.h"

namespace polyrope::vlm::jinja {
namespace {

/// Python's format specification. A zero stands for a part that is left out.
struct FormatSpec {
  char32_t fill = ' ';
  char32_t align = 0;
  char32_t sign = 0;
  std::size_t width = 0;
  char32_t grouping = 0;
  std::optional<std::size_t> precision;
  char32_t type = 0;
};

/// Removes the first character if it is one of these, and returns it; else 0.
char32_t take_one_of(TextView& text, TextView choices) {
  if (text.empty() || choices.find(text[0]) == kNowhere) return 0;
  const char32_t taken = code_of(text[0]);
  text.remove_prefix(1);
  return taken;
}

std::size_t take_count(TextView& text) {
  constexpr std::size_t kMaxCount = 10'000;
  std::size_t count = 0;
  while (const char32_t digit = take_one_of(text, U"0123456789")) {
    count = 10 * count + (digit - '0');
    require(count <= kMaxCount, "a number in a format is past the limit of {}", kMaxCount);
  }
  return count;
}

/// Removes the text up to `end`, and that too. Returns what came before it.
TextView take_until(TextView& text, char32_t end) {
  const std::size_t at = text.find(end);
  require(at != kNowhere, "a format lacks its closing '{}'", static_cast<char>(end));
  const TextView taken = text.substr(0, at);
  text.remove_prefix(at + 1);
  return taken;
}

/// Without sign or padding.
std::string digits_of(const Value& number, const FormatSpec& spec) {
  if (TextView(U"dxXob").find(spec.type) != kNowhere || (spec.type == 0 && number.is_integral())) {
    const auto bits = static_cast<std::uint64_t>(number.integer());
    const std::string pattern = {'{', ':', spec.type == 0 ? 'd' : static_cast<char>(spec.type), '}'};
    return fmt::format(fmt::runtime(pattern), number.integer() < 0 ? -bits : bits);
  }
  const double size = std::abs(number.number());
  if (spec.type == 0 && !spec.precision) return to_utf8(repr(size));
  const auto precision = static_cast<int>(spec.precision.value_or(6));
  Budget::scan(Budget::kCharactersPerStep * precision);
  if (spec.type == '%') return fmt::format("{:.{}f}%", 100 * size, precision);
  require(TextView(U"eEfFgG").find(spec.type) != kNowhere,
          "a format of a number needs one of the types dxXobeEfFgG%");
  const std::string pattern = std::string("{:.{}") + static_cast<char>(spec.type) + '}';
  return fmt::format(fmt::runtime(pattern), size, precision);
}

Text padded(const Text& sign, const Text& body, const FormatSpec& spec, char32_t usual_align) {
  const std::size_t padding = spec.width - std::min(spec.width, sign.size() + body.size());
  const char32_t align = spec.align != 0 ? spec.align : usual_align;
  if (align == '=') return sign + Text(padding, spec.fill) + body;
  const std::size_t before = align == '>' ? padding : align == '^' ? padding / 2 : 0;
  return Text(before, spec.fill) + sign + body + Text(padding - before, spec.fill);
}

Text formatted_text(const Text& text, const FormatSpec& spec) {
  return padded({}, text.substr(0, spec.precision.value_or(kNowhere)), spec, '<');
}

Text formatted_number(const Value& number, const FormatSpec& spec) {
  Text digits = from_utf8(digits_of(number, spec));
  if (spec.grouping != 0) {
    for (std::size_t at = std::min(digits.find_first_not_of(U"0123456789"), digits.size()); at > 3; at -= 3)
      digits.insert(at - 3, 1, spec.grouping);
  }
  const char32_t sign = std::signbit(number.number()) ? '-' : spec.sign == '-' ? 0 : spec.sign;
  return padded(Text(sign != 0 ? 1 : 0, sign), digits, spec, '>');
}

/// Reads what follows a % and its key.
FormatSpec take_percent_spec(TextView& text) {
  FormatSpec spec{.align = '>'};
  while (const char32_t flag = take_one_of(text, U"-0+ ")) {
    if (flag == '-') spec.align = '<';
    if (flag == '0' && spec.align != '<') spec.align = '=';
    if (flag == '+' || (flag == ' ' && spec.sign == 0)) spec.sign = flag;
  }
  if (spec.align == '=') spec.fill = '0';
  spec.width = take_count(text);
  if (take_one_of(text, U".") != 0) spec.precision = take_count(text);
  spec.type = take_one_of(text, U"srdixXoeEfFgG");
  if (spec.type == 0) unsupported("the format '%{}' is not supported", to_utf8(text.substr(0, 1)));
  return spec;
}

Text percent_field(const Value& value, FormatSpec spec) {
  if (spec.type == 's' || spec.type == 'r') {
    spec.fill = ' ';
    return formatted_text(spec.type == 's' ? str(value) : repr(value), spec);
  }
  if (spec.type != 'd' && spec.type != 'i') return formatted_number(value, spec);
  if (spec.precision) unsupported("a precision in the format '%d' is not supported");
  spec.type = value.is_integral() ? 'd' : 'f';
  spec.precision = 0;
  return formatted_number(value.is_integral() ? value : Value(std::trunc(value.number()) + 0.0), spec);
}

/// Formats by what follows the colon in braces.
Text brace_field(const Value& value, TextView text) {
  if (text.empty()) return str(value);
  FormatSpec spec;
  if (text.size() > 1 && TextView(U"<>^=").find(text[1]) != kNowhere) {
    spec.fill = text[0];
    text.remove_prefix(1);
  }
  spec.align = take_one_of(text, U"<>^=");
  spec.sign = take_one_of(text, U"+- ");
  if (take_one_of(text, U"0") != 0) {
    spec.fill = '0';
    if (spec.align == 0 && value.is_number()) spec.align = '=';
  }
  spec.width = take_count(text);
  spec.grouping = take_one_of(text, U",_");
  if (take_one_of(text, U".") != 0) spec.precision = take_count(text);
  spec.type = take_one_of(text, U"sdxXobeEfFgG%");
  if (!text.empty()) unsupported("the format '{:.20}' is not supported", to_utf8(text));
  return value.is_number() ? formatted_number(value, spec) : formatted_text(value.text(), spec);
}

/// Removes a name or a number from the start of a field such as `0.name[2]`.
Value take_key(TextView& field) {
  TextView key = field.substr(0, field.find_first_of(U".[]!:"));
  field.remove_prefix(key.size());
  const bool is_number = !key.empty() && key.find_first_not_of(U"0123456789") == kNowhere;
  return is_number ? Value(take_count(key)) : Value(key);
}

}  // namespace

Text percent_formatted(TextView pattern, const Value& values) {
  Budget::scan(pattern.size());
  const List positional = values.is(Value::kTuple) ? values.list() : List{values};
  std::size_t used = 0;
  Text out;
  for (std::size_t at = pattern.find('%'); at != kNowhere; at = pattern.find('%')) {
    Budget::step();
    out += pattern.substr(0, at);
    pattern.remove_prefix(at + 1);
    if (take_one_of(pattern, U"%") != 0) {
      out += pattern.data()[-1];
      continue;
    }
    const bool keyed = take_one_of(pattern, U"(") != 0;
    require(keyed || used < positional.size(), "a format asks for more values than it is given");
    const Value value = keyed ? item_of(values, take_until(pattern, ')')) : positional[used++];
    if (keyed) value.require_defined();
    out += percent_field(value, take_percent_spec(pattern));
  }
  // Python lets a value that could have keys go unused.
  const bool may_have_keys =
      values.is(Value::kDict) || values.is(Value::kList) || values.is(Value::kUndefined);
  require(used == positional.size() || may_have_keys, "a format is given more values than it asks for");
  return out += pattern;
}

Text brace_formatted(TextView pattern, const Arguments& arguments) {
  const Value positional = arguments.positional, named = arguments.named;
  Integer next = 0;
  Text out;
  for (std::size_t at = 0; (at = pattern.find_first_of(U"{}")) != kNowhere;) {
    Budget::step();
    out += pattern.substr(0, at);
    const TextView brace = pattern.substr(at, 1);
    pattern.remove_prefix(at + 1);
    if (take_one_of(pattern, brace) != 0) {
      out += brace;
      continue;
    }
    require(brace == U"{", "a format has a single '}}'");
    TextView field = take_until(pattern, '}');
    Value key = take_key(field);
    if (key.is(Value::kString) && !key.truthy()) key = next++;
    require(key.is_integral() ? key.integer() < std::ssize(arguments.positional)
                              : find_key(arguments.named, key) != nullptr,
            "a format asks for an argument that is not given");
    Value value = item_of(key.is_integral() ? positional : named, key);
    while (take_one_of(field, U".[") != 0) {
      value = item_of(value, take_key(field));
      take_one_of(field, U"]");
    }
    if (take_one_of(field, U"!") != 0) value = take_one_of(field, U"rs") == 'r' ? repr(value) : str(value);
    take_one_of(field, U":");
    out += brace_field(value, field);
  }
  return out += pattern;
}

}  // namespace polyrope::vlm::jinja
