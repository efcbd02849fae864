#include <utf8proc.h>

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

std::string Xml::whole_characters(std::string_view value) {
  // pugixml writes a surrogate as three bytes: ED, then A0 to AF if it is high or B0 to BF if it is low.
  const auto is_half = [&](std::size_t at, int kind) {
    return at + 2 < value.size() && value[at] == '\xED' && (value[at + 1] & 0xF0) == kind;
  };
  const auto bits = [&](std::size_t at) { return (value[at + 1] & 0x0F) << 6 | (value[at + 2] & 0x3F); };
  const auto character_length = [&](std::size_t at) {
    utf8proc_int32_t code = 0;
    return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(&value[at]), value.size() - at, &code);
  };
  std::string text;
  for (std::size_t at = 0; at < value.size();) {
    if (is_half(at, 0xA0) && is_half(at + 3, 0xB0)) {
      const wchar_t character = 0x10000 + (bits(at) << 10) + bits(at + 3);
      text += pugi::as_utf8(std::wstring(1, character));
      at += 6;
    } else if (const auto length = character_length(at); length > 0) {
      text += value.substr(at, length);
      at += length;
    } else {  // an unpaired surrogate, or a code point past Unicode's last
      text += "\uFFFD";
      ++at;
      while (at < value.size() && (value[at] & 0xC0) == 0x80) ++at;
    }
  }
  return text;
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
