#include "layout/readers.h"

namespace polyrope::layout {

Xml::Xml(std::string_view text) : text_(text) {
  const pugi::xml_parse_result result = document_.load_buffer(
      text.data(), text.size(), pugi::parse_default | pugi::parse_ws_pcdata, pugi::encoding_utf8);
  if (!result) fail("{}: not valid XML: {}", place_at(text, result.offset), result.description());

  // The readers recurse, so the depth is checked first. pugixml itself does not.
  struct DepthGuard : pugi::xml_tree_walker {
    pugi::xml_node too_deep;
    bool for_each(pugi::xml_node& node) override {
      if (depth() > kMaxLayoutDepth && node.type() == pugi::node_element) too_deep = node;
      return !too_deep;
    }
  } guard;
  if (!document_.traverse(guard)) Draft::fail_too_deep(place_of(guard.too_deep));

  for (pugi::xml_node other = root().next_sibling(); other; other = other.next_sibling()) {
    if (other.type() == pugi::node_element) fail("{}: a second document follows the first", place_of(other));
  }
}

Box Xml::box_in(pugi::xml_node node, std::string_view field, std::string_view value) const {
  const std::vector<double> edges = numbers_in(value, "[], \t\n");
  if (edges.size() != 4) {
    fail("{}: {} is \"{:.80}\", but must be four numbers: left, top, right, bottom", place_of(node), field,
         value);
  }
  return {edges[0], edges[1], edges[2], edges[3]};
}

}  // namespace polyrope::layout
