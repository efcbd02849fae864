#include "vlm/chat/jinja/printing.h"

#include <algorithm>
#include <cmath>

#include "base/require.h"

namespace polyrope::vlm::jinja {
namespace {

/// The shortest digits that read back as the same number, with ".0" after a whole one.
Text float_text(double number) {
  if (std::isnan(number)) return U"nan";
  const std::string digits = fmt::format("{}", number);
  return from_utf8(digits.find_first_of(".ei") == std::string::npos ? digits + ".0" : digits);
}

/// How repr() writes a character between these quotes. Empty: as it is.
std::string python_escape(char32_t c, char32_t quote) {
  if (c == quote || c == '\\') return {'\\', static_cast<char>(c)};
  if (const std::size_t at = TextView(U"\n\r\t").find(c); at != kNowhere) return {'\\', "nrt"[at]};
  if (is_printable(c)) return {};
  const std::uint32_t code = c;
  return code < 0x100     ? fmt::format("\\x{:02x}", code)
         : code < 0x10000 ? fmt::format("\\u{:04x}", code)
                          : fmt::format("\\U{:08x}", code);
}

std::string json_escape(char32_t c, bool ensure_ascii) {
  if (const std::size_t at = TextView(U"\"\\\n\r\t\b\f").find(c); at != kNowhere)
    return {'\\', "\"\\nrtbf"[at]};
  if (c >= ' ' && (c <= '~' || !ensure_ascii)) return {};
  const std::uint32_t code = c;
  if (code < 0x10000) return fmt::format("\\u{:04x}", code);
  return fmt::format("\\u{:04x}\\u{:04x}", 0xD800 + ((code - 0x10000) >> 10), 0xDC00 + (code & 0x3FF));
}

template <class Escape>
Text quoted(TextView text, char32_t quote, const Escape& escape_of) {
  Budget::scan(8 * text.size());
  Text out(1, quote);
  for (const char32_t c : text) {
    const std::string escape = escape_of(code_of(c));
    if (escape.empty()) out += c;
    for (const char letter : escape) out += static_cast<char32_t>(letter | (c & kUntrusted));
  }
  return out += quote;
}

Text repr_of_string(TextView text) {
  const char32_t quote = text.find('\'') != kNowhere && text.find('"') == kNowhere ? '"' : '\'';
  return quoted(text, quote, [&](char32_t c) { return python_escape(c, quote); });
}

Text repr_of_container(const Value& value) {
  Text out;
  if (value.is(Value::kDict)) {
    for (const auto& [key, item] : value.dict())
      out += (out.empty() ? U"" : U", ") + repr(key) + U": " + repr(item);
    return U"{" + out + U"}";
  }
  for (const Value& item : value.list()) out += (out.empty() ? U"" : U", ") + repr(item);
  if (value.is(Value::kList)) return U"[" + out + U"]";
  return U"(" + out + (value.length() == 1 ? U",)" : U")");
}

class JsonWriter {
 public:
  explicit JsonWriter(const JsonStyle& style) : style_(style) {}

  Text out;

  void write(const Value& value) {
    Budget::step();
    if (value.is(Value::kString)) {
      write_string(value.text());
    } else if (value.is(Value::kList) || value.is(Value::kTuple)) {
      write_items(U"[]", value.list(), [&](const Value& item) { write(item); });
    } else if (value.is(Value::kDict)) {
      List pairs = pairs_of(value.dict());
      if (style_.sort_keys) std::stable_sort(pairs.begin(), pairs.end(), less);
      write_items(U"{}", pairs, [&](const Value& pair) {
        const Value& key = pair.list()[0];
        write_string(key.is(Value::kString) ? key.text() : scalar(key));
        out += style_.key_separator;
        write(pair.list()[1]);
      });
    } else {
      out += scalar(value);
    }
  }

 private:
  static Text scalar(const Value& value) {
    if (value.is(Value::kNone)) return U"null";
    if (!value.is_number()) value.refuse("a value that JSON can hold");
    if (std::isnan(value.number())) return U"NaN";
    if (std::isinf(value.number())) return value.number() > 0 ? U"Infinity" : U"-Infinity";
    return lowered(repr(value));
  }

  void write_string(TextView text) {
    out += quoted(text, '"', [&](char32_t c) { return json_escape(c, style_.ensure_ascii); });
  }

  template <class WriteItem>
  void write_items(TextView brackets, const List& items, const WriteItem& write_item) {
    out += brackets[0];
    ++level_;
    for (const Value& item : items) {
      if (&item != items.data()) out += style_.item_separator;
      break_line();
      write_item(item);
    }
    --level_;
    if (!items.empty()) break_line();
    out += brackets[1];
  }

  void break_line() {
    if (!style_.indent) return;
    out += '\n';
    for (int i = 0; i < level_; ++i) out += *style_.indent;
  }

  const JsonStyle& style_;
  int level_ = 0;
};

}  // namespace

Text str(const Value& value) {
  if (value.is(Value::kString)) return value.text();
  return value.is(Value::kUndefined) ? Text() : repr(value);
}

Text repr(const Value& value) {
  Budget::step();
  switch (value.kind()) {
    case Value::kNone:
      return U"None";
    case Value::kUndefined:
      return U"Undefined";
    case Value::kBool:
      return value.truthy() ? U"True" : U"False";
    case Value::kInteger:
      return from_utf8(std::to_string(value.integer()));
    case Value::kFloat:
      return float_text(value.number());
    case Value::kString:
      return value.is_markup() ? U"Markup(" + repr_of_string(value.text()) + U")"
                               : repr_of_string(value.text());
    case Value::kList:
    case Value::kTuple:
    case Value::kDict:
      return repr_of_container(value);
    default:
      // Python would print its class, and often an address.
      fail("a {} cannot be printed{}", value.type_name(), value.has_items() ? "; add the filter 'list'" : "");
  }
}

Text to_json(const Value& value, const JsonStyle& style) {
  JsonWriter writer(style);
  writer.write(value);
  return std::move(writer.out);
}

}  // namespace polyrope::vlm::jinja
