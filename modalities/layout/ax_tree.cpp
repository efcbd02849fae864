#include "layout/ax_tree.h"

#include <algorithm>

namespace polyrope::layout {
namespace {

/// Calls read() at the "value" of one of the protocol's AXValue objects.
template <class Read>
void read_ax_value(JsonCursor& json, const Read& read) {
  json.for_each_member([&](std::string_view key) {
    if (key == "value") read();
  });
}

}  // namespace

AxTree::AxTree(std::string_view capture) : capture_(capture) {
  JsonCursor json(capture);
  const auto read_tree = [&](std::string_view key) {
    if (key == "nodes") read_nodes(json);
  };
  if (json.peek() != '{') return;
  json.for_each_member([&](std::string_view key) {
    if (key == "result" && json.peek() == '{') json.for_each_member(read_tree);  // a whole DevTools message
    read_tree(key);
  });
}

void AxTree::read_nodes(JsonCursor& json) {
  place_.begin = json.offset();
  std::size_t count = 0;
  json.for_each_item([&] {
    require_few_elements(++count);
    Node node;
    std::optional<Index> id;
    json.for_each_member([&](std::string_view key) {
      if (key == "backendDOMNodeId") id = json.integer();
      if (key == "ignored") node.ignored = json.boolean();
      if (key == "role") read_ax_value(json, [&] { node.role = json.string(); });
      if (key == "name") read_ax_value(json, [&] { node.name = json.string(); });
      if (key == "properties") json.for_each_item([&] { read_property(json, node); });
    });
    if (id) by_dom_id_.emplace(*id, std::move(node));
  });
  place_.end = json.offset();
}

void AxTree::read_property(JsonCursor& json, Node& node) const {
  // The value's type depends on the name, which may come after it.
  std::string name;
  std::optional<JsonCursor> value;
  json.for_each_member([&](std::string_view key) {
    if (key == "name") name = json.string();
    if (key == "value") value.emplace(capture_, json.offset());
  });
  if (!value || !among(name, {"focused", "disabled", "checked"})) return;
  read_ax_value(*value, [&] {
    const bool is_set = value->peek() == '"' ? value->string() == "true" : value->boolean();
    if (name == "focused") node.focused = is_set;
    if (name == "disabled") node.disabled = is_set;
    if (name == "checked") node.checked = is_set;
  });
}

bool AxTree::describe(std::vector<DomNode>& nodes) const {
  if (!nodes[0].id || !by_dom_id_.contains(*nodes[0].id)) return false;
  // A name may be made of an element's content, and so of a password in it.
  std::vector<bool> holds_password(nodes.size());
  // Or of a field elsewhere, by aria-labelledby. With too many passwords to search for, no name is trusted.
  constexpr std::size_t kMostPasswords = 100;
  std::vector<std::string_view> passwords;
  for (const DomNode& node : nodes) {
    if (node.password && !node.value.empty()) passwords.push_back(node.value);
  }
  const auto may_leak = [&](std::string_view name) {
    return passwords.size() > kMostPasswords ||
           std::ranges::any_of(passwords, [&](std::string_view each) { return name.contains(each); });
  };
  for (std::size_t i = nodes.size() - 1; i > 0; --i) {
    DomNode& node = nodes[i];
    if (holds_password[i] || node.password) holds_password[*node.parent] = true;
    const auto found = by_dom_id_.find(*node.id);
    node.ignored = found == by_dom_id_.end() || found->second.ignored;
    if (node.ignored || node.tag.empty()) continue;  // text is read from the snapshot, line by line
    const Node& described = found->second;
    if (described.role) node.role = *described.role;
    if (!holds_password[i] && !may_leak(described.name) && !trimmed(described.name).empty())
      node.label = described.name;
    node.disabled |= described.disabled;
    node.focused = described.focused.value_or(node.focused);
    if (described.checked) node.checked = described.checked;
  }
  return true;
}

}  // namespace polyrope::layout
