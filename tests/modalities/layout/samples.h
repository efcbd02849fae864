#pragma once

#include <gmock/gmock.h>

#include <ostream>

#include "polyrope/layout.h"
#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope {

inline std::ostream& operator<<(std::ostream& out, const Box& box) {
  return out << '[' << box.left << ", " << box.top << ", " << box.right << ", " << box.bottom << ']';
}

}  // namespace polyrope

namespace polyrope::testing {

using ::testing::ElementsAre;
// Comparing with these compiles faster than ElementsAre, which is a new type for each length of each string.
using Texts = std::vector<std::string>;
using Elements = std::vector<LayoutElement>;

/// See make_data.py.
inline std::string layout_sample(const std::string& name) { return POLYROPE_TEST_DATA "/layout/" + name; }

/// A sample's text, with the first `from` in it replaced.
inline std::string sample_with(const std::string& name, const std::string& from, const std::string& to) {
  std::string text = contents_of(layout_sample(name));
  return text.replace(text.find(from), from.size(), to);
}

inline Layout parse_page(std::string_view bytes, const LayoutOptions& options = {}) {
  return parse_pages(bytes, options).at(0);
}

/// Of the elements that have any.
inline std::vector<std::string> texts_of(const Layout& layout) {
  std::vector<std::string> texts;
  for (const LayoutElement& element : layout.elements) {
    if (!element.text.empty()) texts.push_back(element.text);
  }
  return texts;
}

inline Index index_of(const Layout& layout, const std::string& text) {
  for (Index i = 0; i < std::ssize(layout.elements); ++i) {
    if (layout.elements[i].text == text) return i;
  }
  throw std::out_of_range("no element says " + text);
}

inline auto IsBox(const Box& box) {
  const auto near = [](double edge) { return ::testing::DoubleNear(edge, 1e-9); };
  return ::testing::FieldsAre(near(box.left), near(box.top), near(box.right), near(box.bottom));
}

}  // namespace polyrope::testing
