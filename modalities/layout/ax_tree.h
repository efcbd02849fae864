#pragma once

#include <unordered_map>
#include <vector>

#include "layout/dom.h"
#include "layout/json_cursor.h"

namespace polyrope::layout {

/// The "nodes" of Chrome's Accessibility.getFullAXTree. They have no boxes, so they describe a snapshot's
/// nodes.
class AxTree {
 public:
  /// Reads the tree of a capture, if it has one, straight from the text: it is several times as long as the
  /// snapshot, and little of it is used.
  explicit AxTree(std::string_view capture);

  bool present() const { return !place_.empty(); }
  /// Where the list of nodes lies in the capture, in bytes.
  Span place() const { return place_; }

  /// Gives a document's nodes their roles, names and states, and marks those that the tree ignores. Returns
  /// false, and changes nothing, if the tree is not of this document: each frame has its own.
  bool describe(std::vector<DomNode>& nodes) const;

 private:
  struct Node {
    std::optional<std::string> role;
    std::string name;
    bool ignored = false;
    bool disabled = false;
    std::optional<bool> focused;
    std::optional<bool> checked;
  };

  void read_nodes(JsonCursor& json);
  void read_property(JsonCursor& json, Node& node) const;

  std::string_view capture_;  // only while it is read
  Span place_;
  std::unordered_map<Index, Node> by_dom_id_;
};

}  // namespace polyrope::layout
