#include "layout/ax_tree.h"

namespace polyrope::layout {
namespace {

void apply_properties(const Field& properties, DomNode& node) {
  for (std::size_t i = 0; properties && i < properties.size(); ++i) {
    const Field property = properties.item(i), value = property["value"]["value"];
    const auto name = property["name"].as<std::string>();
    if (name == "focused") node.focused = value.value_or(false);
    if (name == "disabled") node.disabled |= value.value_or(false);
    if (name == "checked")
      node.checked = value.is_bool() ? value.as<bool>() : value.as<std::string>() == "true";
  }
}

}  // namespace

AxTree::AxTree(const Field& nodes) {
  if (!nodes) return;
  require_few_elements(nodes.size());
  by_dom_id_.reserve(nodes.size());
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    const Field node = nodes.item(i);
    if (const Field id = node["backendDOMNodeId"]) by_dom_id_.emplace(id.as<Index>(), node);
  }
}

bool AxTree::describe(std::vector<DomNode>& nodes) const {
  if (!nodes[0].id || !by_dom_id_.contains(*nodes[0].id)) return false;
  // A name may be made of an element's content, and so of a password in it.
  std::vector<bool> holds_password(nodes.size());
  for (std::size_t i = nodes.size() - 1; i > 0; --i) {
    DomNode& node = nodes[i];
    if (holds_password[i] || node.password) holds_password[*node.parent] = true;
    const auto found = by_dom_id_.find(*node.id);
    node.ignored = found == by_dom_id_.end() || found->second["ignored"].value_or(false);
    if (node.ignored || node.tag.empty()) continue;  // text is read from the snapshot, line by line
    const Field& described = found->second;
    node.role = described["role"]["value"].value_or(node.role);
    const auto name = described["name"]["value"].value_or<std::string>("");
    if (!holds_password[i] && !trimmed(name).empty()) node.label = name;
    apply_properties(described["properties"], node);
  }
  return true;
}

}  // namespace polyrope::layout
