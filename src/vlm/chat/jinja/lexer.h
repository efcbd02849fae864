#pragma once

#include <vector>

#include "vlm/chat/jinja/value.h"

namespace polyrope::vlm::jinja {

struct Token {
  enum Kind : std::uint8_t {
    kData,  ///< text outside any tag
    kName,
    kLiteral,
    kSymbol,  ///< an operator, a bracket, or one of {{ }} {% %}
    kEnd
  };

  Kind kind = kEnd;
  Value value;
  int line = 0;
};

/// Splits a template as Jinja does with trim_blocks and lstrip_blocks, which transformers sets. Comments are
/// dropped, and every kind of line end becomes a line feed. `line` is kept at the template's current line, so
/// that an error can name it.
std::vector<Token> tokenize(std::string_view source, int& line);

}  // namespace polyrope::vlm::jinja
