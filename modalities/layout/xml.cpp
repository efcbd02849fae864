#include "layout/xml.h"

#include <utf8proc.h>

#include "layout/readers.h"

namespace polyrope::layout {

Xml::Xml(std::string_view text, std::size_t start) : text_(text), start_(start) {
  const pugi::xml_parse_result result =
      document_.load_buffer(text.data() + start, text.size() - start,
                            pugi::parse_default | pugi::parse_ws_pcdata, pugi::encoding_utf8);
  if (!result) fail("{}: not valid XML: {}", place_at(text, start + result.offset), result.description());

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
  if (is_ascii(value)) return std::string(value);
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

std::string Xml::text(pugi::xml_node node, const char* name) {
  return whole_characters(trimmed(node.attribute(name).value()));
}

bool Xml::flag(pugi::xml_node node, const char* name, bool usual) const {
  const std::string value = lower_case(trimmed(node.attribute(name).value()));
  if (value.empty()) return usual;
  if (value != "true" && value != "false")
    fail("{}: {} is \"{:.80}\", but must be true or false", place_of(node), name, value);
  return value == "true";
}

double Xml::number(pugi::xml_node node, const char* name) const {
  return number_in(name, node.attribute(name).value(), [&] { return place_of(node); });
}

Box Xml::rectangle(pugi::xml_node node, const std::array<const char*, 4>& names) const {
  const double left = number(node, names[0]), top = number(node, names[1]);
  return {left, top, left + number(node, names[2]), top + number(node, names[3])};
}

}  // namespace polyrope::layout
