#pragma once

#include <array>
#include <pugixml.hpp>
#include <string>
#include <string_view>

#include "base/text_place.h"
#include "polyrope/transform.h"

namespace polyrope::layout {

/// A tag without its namespace's prefix.
inline std::string_view local_name(std::string_view tag) { return tag.substr(tag.rfind(':') + 1); }

/// A parsed XML file. Its errors name a line.
class Xml {
 public:
  /// What comes before `start` is skipped.
  explicit Xml(std::string_view text, std::size_t start = 0);

  pugi::xml_node root() const { return document_.document_element(); }
  std::string place_of(pugi::xml_node node) const { return place_at(text_, start_ + node.offset_debug()); }
  /// Makes UTF-8 of a value in which an emoji was written as its UTF-16 halves: &#55357;&#56832;
  /// A reference to no character becomes U+FFFD.
  static std::string whole_characters(std::string_view value);

  // Each of these reads an attribute.
  /// Trimmed, and empty if it is absent.
  static std::string text(pugi::xml_node node, const char* name);
  bool flag(pugi::xml_node node, const char* name, bool usual) const;
  double number(pugi::xml_node node, const char* name) const;
  /// From the four that hold left, top, width and height.
  Box rectangle(pugi::xml_node node, const std::array<const char*, 4>& names) const;

 private:
  std::string_view text_;
  std::size_t start_;
  pugi::xml_document document_;
};

}  // namespace polyrope::layout
