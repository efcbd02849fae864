// Jinja's filters of strings and numbers, with transformers' own tojson.

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/require.h"
#include "vlm/chat/jinja/builtins.h"
#include "vlm/chat/jinja/operators.h"
#include "vlm/chat/jinja/printing.h"
#include "vlm/chat/jinja/unsupported.h"

namespace polyrope::vlm::jinja {
namespace {

Value as_string(const Value& value) { return value.is(Value::kString) ? value : str(value); }

/// A number of spaces, or the text itself.
Text indentation(const Value& width) {
  return (width.is(Value::kString) ? width : operate(Operator::kMultiply, U" ", width)).text();
}

Value default_filter(const Value& subject, Arguments& arguments) {
  const Value fallback = arguments.take(U"default_value", U"");
  const bool replaces_false = arguments.take(U"boolean", false).truthy();
  return subject.is(Value::kUndefined) || (replaces_false && !subject.truthy()) ? fallback : subject;
}

Value escape_filter(const Value& subject, Arguments& /*arguments*/) {
  return subject.is_markup() ? subject : Value::markup(html_escaped(str(subject)));
}

Value format_filter(const Value& subject, Arguments& arguments) {
  const Arguments rest = arguments.take_rest();
  return percent_formatted(str(subject),
                           rest.named.empty() ? Value(rest.positional, Value::kTuple) : rest.named);
}

Value indent_filter(const Value& subject, Arguments& arguments) {
  const Text margin = indentation(arguments.take(U"width", 4));
  const bool first = arguments.take(U"first", false).truthy();
  const bool blank = arguments.take(U"blank", false).truthy();
  const Value lines = call_string_method(U"splitlines", subject.text() + U"\n");
  Text out = first ? margin : Text();
  for (const Value& line : lines.list()) {
    if (&line != lines.list().data()) out += blank || line.truthy() ? U"\n" + margin : U"\n";
    out += line.text();
  }
  return subject.like(std::move(out));
}

Value replace_filter(const Value& subject, Arguments& arguments) {
  List given{str(arguments.take(U"old")), str(arguments.take(U"new")), arguments.take(U"count", {})};
  if (given.back().is(Value::kNone)) given.pop_back();
  return call_string_method(U"replace", subject, std::move(given));
}

/// Unlike the method title(), this does not begin a word after an apostrophe or a digit.
Value title_filter(const Value& subject, Arguments& /*arguments*/) {
  Text out;
  bool in_word = false;
  for (const char32_t c : str(subject)) {
    out += in_word ? lowered({&c, 1}) : uppered({&c, 1});
    in_word = !is_space(c) && TextView(U"-({[<").find(c) == kNowhere;
  }
  return out;
}

Value tojson_filter(const Value& subject, Arguments& arguments) {
  JsonStyle style{.ensure_ascii = arguments.take(U"ensure_ascii", false).truthy()};
  if (const Value indent = arguments.take(U"indent", {}); !indent.is(Value::kNone)) {
    style.indent = indentation(indent);
    style.item_separator = U",";
  }
  if (const Value separators = arguments.take(U"separators", {}); !separators.is(Value::kNone)) {
    style.item_separator = item_of(separators, 0).text();
    style.key_separator = item_of(separators, 1).text();
  }
  style.sort_keys = arguments.take(U"sort_keys", false).truthy();
  return to_json(subject, style);
}

Value truncate_filter(const Value& subject, Arguments& arguments) {
  const Integer length = arguments.take(U"length", 255).integer();
  const bool cuts_words = arguments.take(U"killwords", false).truthy();
  const Text end = arguments.take(U"end", U"...").text();
  const Integer leeway = arguments.take(U"leeway", 5).integer();
  require(length >= std::ssize(end) && leeway >= 0, "truncate's length must hold its end");
  if (static_cast<Integer>(subject.length()) - leeway <= length) return subject;
  const Text kept = subject.text().substr(0, length - end.size());
  return (cuts_words ? kept : kept.substr(0, kept.rfind(' '))) + end;
}

Value wordcount_filter(const Value& subject, Arguments& /*arguments*/) {
  Integer words = 0;
  bool in_word = false;
  for (const char32_t c : str(subject)) {
    words += !in_word && is_word(c) ? 1 : 0;
    in_word = is_word(c);
  }
  return words;
}

/// Reads all of a string as a number, with the spaces, underscores and plus sign that Python allows.
template <class Number, class... Base>
std::optional<Number> parsed(TextView text, Base... base) {
  std::string digits = to_utf8(without_leading_space(without_trailing_space(text)));
  if (digits.starts_with('+')) digits.erase(0, 1);
  if (!digits.starts_with('_') && !digits.ends_with('_')) std::erase(digits, '_');
  Number number{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, base...);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return number;
}

std::optional<double> as_float(const Value& value) {
  value.require_defined();
  if (value.is_number()) return value.number();
  return value.is(Value::kString) ? parsed<double>(value.text()) : std::nullopt;
}

Value float_filter(const Value& subject, Arguments& arguments) {
  const Value fallback = arguments.take(U"default", 0.0);
  const std::optional<double> number = as_float(subject);
  return number ? *number : fallback;
}

Value int_filter(const Value& subject, Arguments& arguments) {
  Value fallback = arguments.take(U"default", 0);
  const Integer base = arguments.take(U"base", 10).integer();
  if (base < 2 || base > 36) unsupported("the base {} is not supported", base);
  if (subject.is_integral()) return subject.integer();
  if (subject.is(Value::kString)) {
    const Text digits = lowered(subject.text());
    const bool prefixed = digits.starts_with(base == 16  ? U"0x"
                                             : base == 8 ? U"0o"
                                                         : U"0b") &&
                          (base == 16 || base == 8 || base == 2);
    if (const auto whole = parsed<Integer>(digits.substr(prefixed ? 2 : 0), static_cast<int>(base)))
      return *whole;
  }
  const std::optional<double> number = as_float(subject);
  if (!number || !std::isfinite(*number)) return fallback;
  require(std::abs(*number) < 0x1p63, "an integer is past the limit of 64 bits");
  return static_cast<Integer>(*number);
}

Value round_filter(const Value& subject, Arguments& arguments) {
  const Integer digits = arguments.take(U"precision", 0).integer();
  const Text method = arguments.take(U"method", U"common").text();
  require(digits >= 0 && digits <= 100, "round's precision is {}, but must be from 0 to 100", digits);
  const double scale = std::pow(10, digits);
  if (method == U"ceil") return std::ceil(subject.number() * scale) / scale + 0.0;
  if (method == U"floor") return std::floor(subject.number() * scale) / scale + 0.0;
  require(method == U"common", "round's method must be common, ceil or floor");
  if (subject.is_integral()) return subject.integer();
  // Printing rounds the exact binary value, as Python does.
  return parsed<double>(from_utf8(fmt::format("{:.{}f}", subject.number(), digits)))
      .value_or(subject.number());
}

constexpr NamedBuiltin kFilters[] = {
    {U"abs",
     [](const Value& subject, Arguments&) {
       return operate(subject.number() < 0 ? Operator::kSubtract : Operator::kAdd, 0, subject);
     }},
    {U"attr",
     [](const Value& subject, Arguments& arguments) {
       const Value name = arguments.take(U"name");
       const bool is_key = subject.is(Value::kDict) && find_method(subject, name.text()) == nullptr;
       return is_key ? Value::undefined(name) : attribute_of(subject, name);
     }},
    {U"capitalize",
     [](const Value& subject, Arguments&) { return call_string_method(U"capitalize", subject); }},
    {U"center",
     [](const Value& subject, Arguments& arguments) {
       return call_string_method(U"center", subject, {arguments.take(U"width", 80)});
     }},
    {U"d", default_filter},
    {U"default", default_filter},
    {U"e", escape_filter},
    {U"escape", escape_filter},
    {U"float", float_filter},
    {U"forceescape",
     [](const Value& subject, Arguments&) { return Value::markup(html_escaped(str(subject))); }},
    {U"format", format_filter},
    {U"indent", indent_filter},
    {U"int", int_filter},
    {U"lower", [](const Value& subject, Arguments&) { return call_string_method(U"lower", subject); }},
    {U"replace", replace_filter},
    {U"round", round_filter},
    {U"safe", [](const Value& subject, Arguments&) { return Value::markup(str(subject)); }},
    {U"string", [](const Value& subject, Arguments&) { return as_string(subject); }},
    {U"title", title_filter},
    {U"tojson", tojson_filter},
    {U"trim",
     [](const Value& subject, Arguments& arguments) {
       return call_string_method(U"strip", subject, {arguments.take(U"chars", {})});
     }},
    {U"truncate", truncate_filter},
    {U"upper", [](const Value& subject, Arguments&) { return call_string_method(U"upper", subject); }},
    {U"wordcount", wordcount_filter},
};

}  // namespace

Value call_string_method(TextView name, const Value& subject, List positional) {
  Arguments arguments;
  arguments.positional = std::move(positional);
  return apply_builtin(find_string_method(name), as_string(subject), std::move(arguments));
}

Builtin find_filter(TextView name) {
  const Builtin filter = find_builtin(kFilters, name);
  return filter != nullptr ? filter : find_sequence_filter(name);
}

Builtin filter_named(TextView name) {
  const Builtin filter = find_filter(name);
  if (filter == nullptr) unsupported("the filter '{:.80}' is not supported", to_utf8(name));
  return filter;
}

}  // namespace polyrope::vlm::jinja
