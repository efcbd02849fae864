#pragma once

#include <string_view>
#include <vector>

#include "layout/draft.h"
#include "layout/json.h"
#include "layout/text.h"
#include "layout/xml.h"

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
