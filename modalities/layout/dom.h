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
  /// Its backendNodeId.
  std::optional<Index> id;
  /// What a control holds, and what names it.
  std::string value;
  std::string label;
  std::string role;
  /// It or its listeners would take a click, if it is not disabled.
  bool interactive = false;
  bool disabled = false;
  std::optional<bool> checked;
  bool focused = false;
  bool password = false;
  bool inert = false;
  bool popover = false;
  /// The accessibility tree leaves it out.
  bool ignored = false;
  bool stacking_context = false;
  /// The rank of its layer.
  std::optional<double> paint_order;
  /// The document inside a frame.
  std::optional<Index> frame;

  // From the computed styles.
  bool invisible = false;
  bool transparent = false;
  bool no_pointer_events = false;
  bool pointer_cursor = false;
  bool transformed = false;
  bool floats = false;
  bool flex_or_grid = false;
  int z_index = 0;
  std::optional<bool> top_layer;
  /// Overflow does not apply to kInline, and only the cells of kTableRows take clicks.
  enum Display { kBlock, kInline, kInlineBlock, kTableRows } display = kBlock;
  bool clips_x = false;
  bool clips_y = false;
  enum Position { kStatic, kRelative, kAbsolute, kFixed } position = kStatic;

  // From stack_nodes(), for an inline element.
  /// It spans several lines, so its box holds more than it does.
  bool wraps = false;
  bool holds_block = false;
};

/// Gathers a document's parallel arrays into nodes. Parents come before their children. `styles` names the
/// computed styles that were asked for.
std::vector<DomNode> read_dom(const Field& document, DomStrings& strings,
                              const std::vector<std::string>& styles);

/// The dialog that makes the rest of its document inert.
std::optional<Index> find_modal_dialog(const std::vector<DomNode>& nodes);
/// The indices of the nodes in paint order, from the bottom up.
std::vector<Index> stack_nodes(std::vector<DomNode>& nodes, std::optional<Index> modal);

}  // namespace polyrope::layout
