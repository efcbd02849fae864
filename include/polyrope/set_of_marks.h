#pragma once

#include <opencv2/core/mat.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "polyrope/layout.h"

namespace polyrope {

/// An element that takes clicks, with the text that is in it.
struct LabelledElement {
  Index element = 0;
  std::string label;
};

/// Set-of-Mark prompting numbers the elements that take clicks, so that a model can name one without giving
/// coordinates. Number n is entry n - 1 of this list.
std::vector<LabelledElement> numbered_elements(const Layout& layout);

/// The layout's text for a prompt, in the order of its elements. What is side by side shares a line:
///
///     #4100 | Tomato seeds | [12] button: Details
std::string describe_layout(const Layout& layout);

/// A copy of `screenshot` with each numbered element outlined, and its number at a corner.
cv::Mat draw_numbers(const cv::Mat& screenshot, const Layout& layout);

/// The entry of `elements` that an answer names. The first of these that it has decides: a number in square
/// brackets, unless a colon and another's whole label follow; a number as the whole answer; a label, as whole
/// words in any case; its only number. Among labels the longest wins, and one that several elements share
/// names none. Clear `by_number` if the model saw no numbers.
std::optional<LabelledElement> element_named(const std::vector<LabelledElement>& elements,
                                             std::string_view answer, bool by_number = true);

}  // namespace polyrope
