#include "coordinates/draft_tree.h"

#include <algorithm>
#include <utility>

#include "base/require.h"
#include "coordinates/provenance.h"
#include "polyrope/sequence.h"

namespace polyrope {

DraftTree::DraftTree(std::span<const Index> parents) : nodes_(parents.size(), {.depth = -1}) {
  // Each node's children form a list, and the roots form the last one.
  std::vector<Index> next_child(size() + 1, -1), next_sibling(size());
  for (Index node = 0; node < size(); ++node) {
    const Index parent = parents[node];
    require(parent >= -1 && parent < size(),
            "node {} of the tree has the parent {}, but that must be from -1 to {}", node, parent,
            size() - 1);
    parents_come_first_ = parents_come_first_ && parent < node;
    next_sibling[node] = std::exchange(next_child[parent < 0 ? size() : parent], node);
  }

  Index visited = 0, depth = 0;
  for (Index node = size(); node != size() || next_child[node] >= 0;) {
    if (const Index child = next_child[node]; child >= 0) {
      next_child[node] = next_sibling[child];
      nodes_[child] = {.depth = depth++, .subtree = {.begin = visited++}};
      node = child;
    } else {
      nodes_[node].subtree.end = visited;
      node = --depth == 0 ? size() : parents[node];
    }
  }
  require(visited == size(), "the tree has a cycle: the parents of node {} never reach a root",
          std::ranges::find(nodes_, -1, &Node::depth) - nodes_.begin());
}

std::vector<Span> DraftTree::rejected_slots(Index last, Index tokens) const {
  require(size() <= tokens, "the tree has {} nodes, but there are only {} tokens", size(), tokens);
  require(last >= -1 && last < size(), "the accepted path ends at node {}, but that must be from -1 to {}",
          last, size() - 1);
  std::vector<Span> rejected;
  for (Index node = 0, kept = 0, slot = tokens - size(); node < size(); ++node, ++slot) {
    if (last >= 0 && leads_to(node, last)) {
      require(depth(node) == kept++, "node {} comes before its parent, but an accepted path must be in order",
              node);
    } else if (!rejected.empty() && rejected.back().end == slot) {
      ++rejected.back().end;
    } else {
      rejected.push_back({slot, slot + 1});
    }
  }
  return rejected;
}

Span Sequence::add_tree(std::span<const Index> parents) {
  const DraftTree tree(parents);
  // A chain of text as long as the tree has the positions of every depth.
  const Span slots = add(text(tree.size()));
  if (slots.empty()) return slots;
  const Coordinates by_depth = rows(slots);
  const std::vector<double> cursors(cursors_.begin() + slots.begin, cursors_.end());
  for (Index node = 0, slot = slots.begin; node < tree.size(); ++node, ++slot) {
    rows(slots).row(node) = by_depth.row(tree.depth(node));
    cursor_ = cursors_[slot] = cursors[tree.depth(node)];
    provenance_[slot].start = by_depth(tree.depth(node), 0);
    if (tree.depth(node) != (node == 0 ? 0 : tree.depth(node - 1) + 1))
      provenance_[slot].placed_by = Provenance::kCursor;
  }
  return slots;
}

void Sequence::accept(std::span<const Index> parents, Index last) {
  const std::vector<Span> rejected = DraftTree(parents).rejected_slots(last, tokens());
  if (parents.empty()) return;
  const Index first = tokens() - std::ssize(parents);
  const double before_tree =
      std::ranges::min(std::span(provenance_).subspan(first), {}, &Provenance::start).start;
  prune(rejected);
  cursor_ = last < 0 ? before_tree : cursors_.back();
  cursor_moved_ = cursor_ != cursor_after(cursors_, tokens());
  // With its siblings gone, a token follows its parent as any text does.
  for (Index slot = first; slot < tokens(); ++slot) {
    Provenance& token = provenance_[slot];
    if (token.placed_by == Provenance::kCursor && same_position(token.start, cursor_after(cursors_, slot)))
      token.placed_by = Provenance::kConvention;
  }
}

}  // namespace polyrope
