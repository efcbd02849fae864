#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "layout/readers.h"

namespace polyrope::layout {

/// The table of strings that a DOMSnapshot's documents share.
class DomStrings {
 public:
  explicit DomStrings(const Field& list) : strings_(list.list<std::string>()) {}

  /// Index -1 is the empty string.
  std::string_view at(const Field& index);
  /// Counts text against the limit, since a small file can name one long string many times.
  std::string_view counted(std::string_view text);

 private:
  std::vector<std::string> strings_;
  Index bytes_read_ = 0;
};

/// A line of a text node.
struct DomLine {
  Box box;
  std::string text;
};

struct DomNode {
  std::optional<Index> parent;
  /// Empty for text and for the document.
  std::string tag;
  /// Only if it is rendered.
  std::optional<Box> box;
  std::vector<DomLine> lines;
  std::string label;
  std::string role;
  bool interactive = false;
  bool disabled = false;
  /// The document inside a frame.
  std::optional<Index> frame;

  // From the computed styles.
  bool invisible = false;
  bool transparent = false;
  /// Laid out as a part of a line, to which overflow does not apply.
  bool in_line = false;
  bool clips_x = false;
  bool clips_y = false;
  enum Position { kStatic, kRelative, kAbsolute, kFixed } position = kStatic;
};

/// Gathers a document's parallel arrays into nodes. Parents come before their children. `styles` names the
/// computed styles that were asked for.
std::vector<DomNode> read_dom(const Field& document, DomStrings& strings,
                              const std::vector<std::string>& styles);

}  // namespace polyrope::layout
