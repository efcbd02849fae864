// The order in which a browser paints a document's boxes: appendix E of CSS 2.1. A snapshot's paintOrders
// ranks only the layers, and puts one with a negative z-index over its parent's content.

#include <algorithm>

#include "layout/dom.h"
#include "layout/paint_order.h"

namespace polyrope::layout {
namespace {

enum PaintPhase { kNegativeLayers, kBlocks, kFloats, kInlines, kLayers, kTopLayer };

bool is_in_flow(const DomNode& node) {
  return !node.floats && node.position != DomNode::kAbsolute && node.position != DomNode::kFixed;
}

/// Sets `wraps` and `holds_block` from each inline's content, children first.
void measure_inlines(std::vector<DomNode>& nodes) {
  // Two pieces are on different lines if one starts below the middle of the other.
  struct Lines {
    double lowest_top = -kMaxCoordinate;
    double highest_middle = kMaxCoordinate;

    void add(const Lines& other) {
      *this = {std::max(lowest_top, other.lowest_top), std::min(highest_middle, other.highest_middle)};
    }
    void add(const Box& box) {
      if (!box.empty()) add(Lines{box.top, box.centre().y});
    }
  };
  std::vector<Lines> content(nodes.size());
  for (std::size_t i = nodes.size() - 1; i > 0; --i) {
    DomNode& node = nodes[i];
    for (const DomLine& line : node.lines) content[i].add(line.box);
    const bool inline_box = node.display == DomNode::kInline;
    node.wraps = inline_box && content[i].lowest_top > content[i].highest_middle;
    if (node.tag.empty() || !node.box || node.wraps) {
      if (node.tag.empty() || is_in_flow(node)) content[*node.parent].add(content[i]);
    } else if (is_in_flow(node)) {
      content[*node.parent].add(*node.box);
      nodes[*node.parent].holds_block |= node.display == DomNode::kBlock || (inline_box && node.holds_block);
    }
  }
}

}  // namespace

std::optional<Index> find_modal_dialog(const std::vector<DomNode>& nodes) {
  const DomNode* top = nullptr;
  for (const DomNode& node : nodes) {
    if (node.tag != "dialog" || !node.box || node.popover) continue;
    // showModal() puts a dialog in the top layer, and by default fixes its position.
    if (!node.top_layer.value_or(node.position == DomNode::kFixed)) continue;
    if (top == nullptr || node.paint_order >= top->paint_order) top = &node;
  }
  if (top == nullptr) return std::nullopt;
  // Without the style that tells, look for its ::backdrop: a layer just under it that is no node's.
  const auto is_just_under = [&](const DomNode& node) { return node.paint_order == *top->paint_order - 1; };
  if (!top->top_layer && top->paint_order && std::ranges::any_of(nodes, is_just_under)) return std::nullopt;
  return top - nodes.data();
}

std::vector<Index> stack_nodes(std::vector<DomNode>& nodes, std::optional<Index> modal) {
  measure_inlines(nodes);
  // What a node's children are painted with: layers with the stacking context, and the rest with the group.
  struct Contexts {
    Index stacking = 0;
    Index group = 0;
    bool flex_or_grid = false;
  };
  std::vector<Contexts> contexts(nodes.size());
  std::vector<Stacked> entries(nodes.size());
  for (Index i = 1; i < std::ssize(nodes); ++i) {
    const DomNode& node = nodes[i];
    const Contexts outer = contexts[i] = contexts[*node.parent];
    entries[i] = {outer.group, kInlines};
    if (node.tag.empty() || !node.box) continue;
    contexts[i].flex_or_grid = node.flex_or_grid;
    const double order = node.paint_order.value_or(node.stacking_context ? node.z_index : 0);
    if (i == modal || node.top_layer.value_or(node.popover && node.position == DomNode::kFixed)) {
      entries[i] = {0, kTopLayer, order};
    } else if (node.stacking_context || node.position != DomNode::kStatic) {
      entries[i] = {outer.stacking, node.z_index < 0 && node.stacking_context ? kNegativeLayers : kLayers,
                    order};
    } else if (!outer.flex_or_grid && node.floats) {
      entries[i].phase = kFloats;
    } else if (!outer.flex_or_grid && node.display != DomNode::kInlineBlock) {
      if (node.display != DomNode::kInline || node.holds_block) entries[i].phase = kBlocks;
      continue;  // its content is painted in phases with its neighbours'
    }
    contexts[i].group = i;
    if (node.stacking_context) contexts[i].stacking = i;
  }
  return paint_sequence(entries);
}

}  // namespace polyrope::layout
