#pragma once

#include <span>
#include <vector>

#include "polyrope/types.h"

namespace polyrope {

/// The draft tokens of speculative decoding: one tree, or several side by side.
class DraftTree {
 public:
  /// A root's parent is -1. Throws for a parent that is not in the tree, and for a cycle.
  explicit DraftTree(std::span<const Index> parents);

  Index size() const { return std::ssize(nodes_); }
  /// 0 for a root.
  Index depth(Index node) const { return nodes_[node].depth; }
  bool parents_come_first() const { return parents_come_first_; }
  /// Whether `ancestor` lies on the path from a root to `node`, which itself does.
  bool leads_to(Index ancestor, Index node) const {
    const Span below = nodes_[ancestor].subtree;
    return below.begin <= nodes_[node].subtree.begin && nodes_[node].subtree.begin < below.end;
  }

  /// The slots that lie off the path to `last`, in order, if the tree ends a sequence of this many tokens.
  std::vector<Span> rejected_slots(Index last, Index tokens) const;

 private:
  struct Node {
    Index depth = 0;
    /// The node and its descendants, numbered depth first.
    Span subtree;
  };

  std::vector<Node> nodes_;
  bool parents_come_first_ = true;
};

}  // namespace polyrope
