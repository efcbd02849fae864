#pragma once

#include <optional>

#include "vlm/chat/jinja/arguments.h"

namespace polyrope::vlm::jinja {

/// Python's str() and repr().
Text str(const Value& value);
Text repr(const Value& value);

/// The options of Python's json.dumps().
struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<Text> indent;
  Text item_separator = U", ";
  Text key_separator = U": ";
};

Text to_json(const Value& value, const JsonStyle& style);

/// Python's `pattern % values` and `pattern.format(...)`.
Text percent_formatted(TextView pattern, const Value& values);
Text brace_formatted(TextView pattern, const Arguments& arguments);

}  // namespace polyrope::vlm::jinja
