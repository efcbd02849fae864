#pragma once

#include <pugixml.hpp>
#include <string_view>
#include <vector>

#include "base/field.h"
#include "layout/draft.h"
#include "layout/text.h"

namespace polyrope::layout {

/// A parsed XML file. Its errors name a line.
class Xml {
 public:
  explicit Xml(std::string_view text);

  pugi::xml_node root() const { return document_.document_element(); }
  std::string place_of(pugi::xml_node node) const { return place_at(text_, node.offset_debug()); }
  /// Makes UTF-8 of a value in which an emoji was written as its UTF-16 halves: &#55357;&#56832;
  /// A reference to no character becomes U+FFFD.
  static std::string whole_characters(std::string_view value);
  /// Reads left, top, right and bottom from `value`, which is the node's `field`.
  Box box_in(pugi::xml_node node, std::string_view field, std::string_view value) const;

 private:
  std::string_view text_;
  pugi::xml_document document_;
};

/// As parse_json(), but an unpaired UTF-16 surrogate becomes U+FFFD instead of an error.
nlohmann::json parse_layout_json(std::string_view text);
/// OmniParser's lines, "icon 0: {'type': 'text', ...}", as a JSON list with the same line numbers.
std::string lines_as_json(std::string_view text);
double coordinate_in(const Field& number);
/// A list of four coordinates.
cv::Vec4d four_in(const Field& list);

Draft read_android(const Xml& xml);
std::vector<Draft> read_hocr(const Xml& xml);
std::vector<Draft> read_tesseract(std::string_view table);
Draft read_snapshot(const Field& snapshot, const Screenshot& screenshot);
Draft read_box_list(const Field& document, const Screenshot& screenshot);

}  // namespace polyrope::layout
