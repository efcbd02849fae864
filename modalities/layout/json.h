// What the readers of JSON share: getting text into a tree, and checked numbers out of it.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "base/field.h"
#include "polyrope/transform.h"

namespace polyrope::layout {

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

/// A number no larger than kMaxCoordinate.
double coordinate_in(const Field& number);
/// A list of four coordinates.
cv::Vec4d four_in(const Field& list);
/// The same, in the order left, top, right, bottom.
Box edges_in(const Field& list);
Index index_below(const Field& field, std::size_t count);
/// A parallel array, which must be as long as the one that it belongs to.
Field parallel(Field list, std::size_t count);

}  // namespace polyrope::layout
