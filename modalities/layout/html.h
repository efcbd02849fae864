#pragma once

#include <string>
#include <string_view>

namespace polyrope::layout {

/// A start tag. Its names are in lower case.
struct HtmlTag {
  std::string_view name;
  /// Names and values in turn, up to a null name.
  const char* const* attributes = nullptr;
  int line = 0;

  /// Empty if it is absent.
  std::string_view operator[](std::string_view attribute) const;
  std::string place() const;
};

/// Receives a document from start to end. Each open() has its close(), even where the file has no end tag.
class HtmlHandler {
 public:
  virtual ~HtmlHandler() = default;
  virtual void open(const HtmlTag& tag) = 0;
  virtual void close() = 0;
  /// All the text between two tags, with its character references resolved.
  virtual void text(std::string_view run) = 0;
};

/// Parses HTML or XHTML in UTF-8, without building a tree. Refuses a file that is cut short or too deep.
void parse_html(std::string_view text, HtmlHandler& handler);

}  // namespace polyrope::layout
