#pragma once

#include <unordered_map>
#include <vector>

#include "layout/dom.h"

namespace polyrope::layout {

/// The "nodes" of Chrome's Accessibility.getFullAXTree. They have no boxes, so they describe a snapshot's
/// nodes.
class AxTree {
 public:
  /// `nodes` may be absent.
  explicit AxTree(const Field& nodes);

  /// Gives a document's nodes their roles, names and states, and marks those that the tree ignores. Returns
  /// false, and changes nothing, if the tree is not of this document: each frame has its own.
  bool describe(std::vector<DomNode>& nodes) const;

 private:
  std::unordered_map<Index, Field> by_dom_id_;
};

}  // namespace polyrope::layout
