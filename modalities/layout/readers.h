#pragma once

#include <array>
#include <pugixml.hpp>
#include <string_view>
#include <vector>

#include "base/field.h"
#include "layout/draft.h"
#include "layout/text.h"

namespace polyrope::layout {

class AxTree;

inline constexpr std::string_view kIosTypePrefix = "XCUIElementType";

/// Reads `value`, which is the attribute or cell `field`. Only an error calls `place`.
template <class Place>
double number_in(std::string_view field, std::string_view value, const Place& place) {
  const std::vector<double> numbers = numbers_in(value);
  if (numbers.size() != 1) fail("{}: {} is \"{:.80}\", but must be a number", place(), field, value);
  return numbers[0];
}

/// The same for left, top, right and bottom.
template <class Place>
Box box_in(std::string_view field, std::string_view value, const Place& place) {
  const std::vector<double> edges = numbers_in(value, "[], \t\n");
  if (edges.size() != 4)
    fail("{}: {} is \"{:.80}\", but must be four numbers: left, top, right, bottom", place(), field, value);
  return {edges[0], edges[1], edges[2], edges[3]};
}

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

/// As parse_json(), but an unpaired UTF-16 surrogate becomes U+FFFD instead of an error.
nlohmann::json parse_layout_json(std::string_view text);
/// JSON without the members, at any depth, that have these keys. What is cut is not checked.
std::string without_members(std::string_view json, std::initializer_list<std::string_view> keys);
/// Lines that each end in a Python or JSON value, as a JSON list with the same line numbers. The value starts
/// at the last character of `opening`. An error shows `example`.
std::string lines_as_json(std::string_view text, std::string_view opening, std::string_view example);
/// The same for Python lists that were printed one after another, or logged by PaddleOCR.
std::string printed_lists_as_json(std::string_view text);
bool is_paddle_log(std::string_view line);
double coordinate_in(const Field& number);
/// A list of four coordinates.
cv::Vec4d four_in(const Field& list);
/// The same, in the order left, top, right, bottom.
Box edges_in(const Field& list);
Index index_below(const Field& field, std::size_t count);
/// A parallel array, which must be as long as the one that it belongs to.
Field parallel(Field list, std::size_t count);

/// Reads UTF-8 text in any of the formats below.
std::vector<Draft> read_drafts(std::string_view text, const Screenshot& screenshot);

std::vector<Draft> read_android(const Xml& xml);
Draft read_ios(const Xml& xml);
std::vector<Draft> read_alto(const Xml& xml, const Screenshot& screenshot);
std::vector<Draft> read_hocr(std::string_view text);
std::vector<Draft> read_poppler(std::string_view text, const Screenshot& screenshot);
std::vector<Draft> read_tesseract(std::string_view table);
bool is_paddle(const Field& document);
std::vector<Draft> read_paddle(const Field& document, const Screenshot& screenshot);
Draft read_snapshot(const Field& snapshot, const AxTree& ax_tree, const Screenshot& screenshot);
Draft read_box_list(const Field& document, const Screenshot& screenshot);

}  // namespace polyrope::layout
