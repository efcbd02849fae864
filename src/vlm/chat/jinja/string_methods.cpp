// The methods of Python's str.

#include <algorithm>

#include "base/require.h"
#include "vlm/chat/jinja/builtins.h"
#include "vlm/chat/jinja/printing.h"

namespace polyrope::vlm::jinja {
namespace {

enum Side { kLeft, kRight, kBoth };

template <Side side>
Value strip(const Value& subject, Arguments& arguments) {
  const Value characters = arguments.take(U"chars", {});
  const auto drops = [&](const char32_t& c) {
    return characters.is(Value::kNone) ? is_space(c) : find_first(characters.text(), {&c, 1}) != kNowhere;
  };
  TextView text = subject.text();
  while (side != kRight && !text.empty() && drops(text.front())) text.remove_prefix(1);
  while (side != kLeft && !text.empty() && drops(text.back())) text.remove_suffix(1);
  return subject.like(Text(text));
}

List split_at_space(TextView text, Integer splits) {
  List parts;
  for (; !(text = without_leading_space(text)).empty(); --splits) {
    const std::size_t end =
        splits == 0 ? text.size() : std::find_if(text.begin(), text.end(), is_space) - text.begin();
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(end);
  }
  return parts;
}

/// `splits` is -1 for no limit.
List split_from_left(TextView text, const Value& separator, Integer splits) {
  if (separator.is(Value::kNone)) return split_at_space(text, splits);
  require(!separator.text().empty(), "the separator is empty");
  List parts;
  for (std::size_t at = 0; splits != 0 && (at = find_first(text, separator.text())) != kNowhere; --splits) {
    parts.emplace_back(text.substr(0, at));
    text.remove_prefix(at + separator.length());
  }
  parts.emplace_back(text);
  return parts;
}

Value mirrored(const Value& value) {
  return value.is(Value::kNone) ? value : Text(value.text().rbegin(), value.text().rend());
}

template <Side side>
Value split(const Value& subject, Arguments& arguments) {
  const Value separator = arguments.take(U"sep", {});
  const Integer splits = std::max<Integer>(arguments.take(U"maxsplit", -1).integer(), -1);
  if (side == kLeft) return split_from_left(subject.text(), separator, splits);
  List parts = split_from_left(mirrored(subject).text(), mirrored(separator), splits);
  std::reverse(parts.begin(), parts.end());
  for (Value& part : parts) part = mirrored(part);
  return parts;
}

Value splitlines(const Value& subject, Arguments& arguments) {
  const bool keeps_ends = arguments.take(U"keepends", false).truthy();
  List lines;
  for (TextView text = subject.text(); !text.empty();) {
    const std::size_t end =
        std::min(text.find_first_of(U"\n\r\v\f\x1C\x1D\x1E\x85\u2028\u2029"), text.size());
    const std::size_t next = std::min(end + (text.substr(end).starts_with(U"\r\n") ? 2 : 1), text.size());
    Budget::scan(8 * next);
    lines.emplace_back(text.substr(0, keeps_ends ? next : end));
    text.remove_prefix(next);
  }
  return lines;
}

template <Side side>
std::size_t search_from(TextView text, TextView part) {
  return side == kLeft ? find_first(text, part) : find_last(text, part);
}

template <Side side>
Value partition(const Value& subject, Arguments& arguments) {
  const Value separator = arguments.take(U"sep");
  const TextView text = subject.text();
  const std::size_t at = search_from<side>(text, separator.text());
  if (at == kNowhere)
    return {side == kLeft ? List{subject, U"", U""} : List{U"", U"", subject}, Value::kTuple};
  return {List{text.substr(0, at), text.substr(at, separator.length()), text.substr(at + separator.length())},
          Value::kTuple};
}

/// The text between the optional arguments `start` and `end`. Nothing if `start` lies past `end`.
std::optional<TextView> take_window(const Value& subject, Arguments& arguments) {
  const auto length = static_cast<Integer>(subject.length());
  const auto bound = [&](const Value& given, Integer fallback) {
    if (given.is(Value::kNone)) return fallback;
    return given.integer() < 0 ? std::max<Integer>(given.integer() + length, 0) : given.integer();
  };
  const Integer start = bound(arguments.take(U"start", {}), 0);
  const Integer end = std::min(bound(arguments.take(U"end", {}), length), length);
  if (start > end) return std::nullopt;
  return TextView(subject.text()).substr(start, end - start);
}

template <Side side>
Value has_affix(const Value& subject, Arguments& arguments) {
  const Value affixes = arguments.take(U"affix");
  const std::optional<TextView> text = take_window(subject, arguments);
  for (const Value& affix : affixes.is(Value::kTuple) ? affixes.list() : List{affixes}) {
    Budget::scan(affix.text().size());
    if (text && (side == kLeft ? text->starts_with(affix.text()) : text->ends_with(affix.text())))
      return true;
  }
  return false;
}

template <Side side>
Value remove_affix(const Value& subject, Arguments& arguments) {
  const Text affix = arguments.take(U"affix").text();
  TextView text = subject.text();
  if (side == kLeft && text.starts_with(affix)) text.remove_prefix(affix.size());
  if (side == kRight && text.ends_with(affix)) text.remove_suffix(affix.size());
  return text;
}

template <Side side, bool must_find>
Value find_part(const Value& subject, Arguments& arguments) {
  const Value part = arguments.take(U"sub");
  const std::optional<TextView> text = take_window(subject, arguments);
  const std::size_t at = text ? search_from<side>(*text, part.text()) : kNowhere;
  require(!must_find || at != kNowhere, "index() did not find the substring");
  if (!text || at == kNowhere) return -1;
  return text->data() + at - subject.text().data();
}

Value count_parts(const Value& subject, Arguments& arguments) {
  const Value part = arguments.take(U"sub");
  const std::optional<TextView> text = take_window(subject, arguments);
  if (!text) return 0;
  return part.text().empty() ? text->size() + 1 : split_from_left(*text, part, -1).size() - 1;
}

Value replace_parts(const Value& subject, Arguments& arguments) {
  const Value old = arguments.take(U"old"), replacement = arguments.take(U"new");
  Integer left = std::max<Integer>(arguments.take(U"count", -1).integer(), -1);
  if (!old.text().empty()) return joined(split_from_left(subject.text(), old, left), replacement.text());
  // The empty string is found before each character, and at the end.
  Text out;
  for (std::size_t at = 0; at <= subject.length(); ++at) {
    if (left != 0) out += replacement.text(), --left;
    out += TextView(subject.text()).substr(at, 1);
  }
  return out;
}

Value title_case(const Value& subject, Arguments& /*arguments*/) {
  Text out;
  bool in_word = false;
  for (const char32_t c : subject.text()) {
    out += in_word ? lowered({&c, 1}) : uppered({&c, 1});
    in_word = is_lower(c) || is_upper(c);
  }
  return out;
}

std::size_t take_padding(const Value& subject, Arguments& arguments) {
  const auto length = static_cast<Integer>(subject.length());
  return std::clamp<Integer>(arguments.take(U"width").integer(), length, INT32_MAX) - length;
}

template <Side side>
Value justify(const Value& subject, Arguments& arguments) {
  const std::size_t padding = take_padding(subject, arguments);
  const Text fill = arguments.take(U"fillchar", U" ").text();
  require(fill.size() == 1, "the fill must be one character");
  // Python gives the odd character to the left when the width is odd.
  const std::size_t centred = padding / 2 + (padding & (padding + subject.length()) & 1);
  const std::size_t before = side == kLeft ? 0 : side == kRight ? padding : centred;
  return Text(before, fill[0]) + subject.text() + Text(padding - before, fill[0]);
}

Value zero_fill(const Value& subject, Arguments& arguments) {
  Text text = subject.text();
  return text.insert(text.starts_with('-') || text.starts_with('+') ? 1 : 0, take_padding(subject, arguments),
                     '0');
}

template <bool (*belongs)(char32_t)>
Value consists_of(const Value& subject, Arguments& /*arguments*/) {
  return subject.truthy() && std::all_of(subject.text().begin(), subject.text().end(), belongs);
}

template <bool (*wanted)(char32_t), bool (*unwanted)(char32_t)>
Value has_case(const Value& subject, Arguments& /*arguments*/) {
  const Text& text = subject.text();
  return std::any_of(text.begin(), text.end(), wanted) && std::none_of(text.begin(), text.end(), unwanted);
}

template <Text (*convert)(TextView)>
Value change_case(const Value& subject, Arguments& /*arguments*/) {
  return subject.like(convert(subject.text()));
}

bool is_alphanumeric(char32_t c) { return is_letter(c) || is_digit(c); }

constexpr NamedBuiltin kStringMethods[] = {
    {U"capitalize", change_case<capitalized>},
    {U"center", justify<kBoth>},
    {U"count", count_parts},
    {U"endswith", has_affix<kRight>},
    {U"find", find_part<kLeft, false>},
    {U"format",
     [](const Value& subject, Arguments& arguments) -> Value {
       return brace_formatted(subject.text(), arguments.take_rest());
     }},
    {U"index", find_part<kLeft, true>},
    {U"isalnum", consists_of<is_alphanumeric>},
    {U"isalpha", consists_of<is_letter>},
    {U"isdecimal", consists_of<is_digit>},
    {U"isdigit", consists_of<is_digit>},
    {U"islower", has_case<is_lower, is_upper>},
    {U"isnumeric", consists_of<is_digit>},
    {U"isspace", consists_of<is_space>},
    {U"isupper", has_case<is_upper, is_lower>},
    {U"join",
     [](const Value& subject, Arguments& arguments) -> Value {
       return joined(arguments.take(U"iterable").iterate(), subject.text());
     }},
    {U"ljust", justify<kLeft>},
    {U"lower", change_case<lowered>},
    {U"lstrip", strip<kLeft>},
    {U"partition", partition<kLeft>},
    {U"removeprefix", remove_affix<kLeft>},
    {U"removesuffix", remove_affix<kRight>},
    {U"replace", replace_parts},
    {U"rfind", find_part<kRight, false>},
    {U"rindex", find_part<kRight, true>},
    {U"rjust", justify<kRight>},
    {U"rpartition", partition<kRight>},
    {U"rsplit", split<kRight>},
    {U"rstrip", strip<kRight>},
    {U"split", split<kLeft>},
    {U"splitlines", splitlines},
    {U"startswith", has_affix<kLeft>},
    {U"strip", strip<kBoth>},
    {U"title", title_case},
    {U"upper", change_case<uppered>},
    {U"zfill", zero_fill},
};

}  // namespace

Text joined(const List& strings, TextView separator) {
  Text out;
  for (const Value& part : strings) {
    if (&part != strings.data()) out += separator;
    out += part.text();
  }
  return out;
}

Builtin find_string_method(TextView name) { return find_builtin(kStringMethods, name); }

}  // namespace polyrope::vlm::jinja
