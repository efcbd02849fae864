// What puts a layout into a prompt, and takes an answer back to it.
#include "bindings/python/modalities/modalities.h"
#include "polyrope/layout_tokens.h"
#include "polyrope/overlay.h"
#include "polyrope/selection.h"
#include "polyrope/set_of_marks.h"

namespace polyrope::python {
namespace {

void bind_set_of_marks(nb::module_& module) {
  nb::class_<LabelledElement>(module, "LabelledElement", "An element that takes clicks, with the text in it.")
      .def_ro("element", &LabelledElement::element)
      .def_ro("label", &LabelledElement::label);
  module.def("numbered_elements", &numbered_elements, "layout"_a, "Number n is entry n - 1 of this list.");
  module.def("describe_layout", &describe_layout, "layout"_a, "The layout's text and numbers, for a prompt.");
  module.def(
      "draw_numbers",
      [](const Pixels& screenshot, const Layout& layout) {
        return rgb_of(draw_numbers(bgr_of(screenshot), layout));
      },
      "screenshot"_a, "layout"_a, "A copy with each numbered element outlined, and its number at a corner.");
  module.def("element_named", &element_named, "elements"_a, "answer"_a, nb::kw_only(), "by_number"_a = true,
             "The entry that an answer names, by its number or its label.");
}

}  // namespace

void bind_layout_prompts(nb::module_& module) {
  bind_set_of_marks(module);
  module.def(
      "text_boxes",
      [](const Layout& layout, const std::optional<std::function<Index(LayoutElement)>>& tokens_of) {
        return tokens_of ? text_boxes(layout, *tokens_of) : text_boxes(layout);
      },
      "layout"_a, "tokens_of"_a = nb::none(),
      "The elements, for polyrope.boxes(). `tokens_of` counts an element's tokens; 0 leaves it out.");
  module.def(
      "select_tokens",
      [](const Pixels& image, const Convention& convention, double keep, const Layout* layout) {
        return without_gil([&, bgr = bgr_of(image)] {
          return select_tokens(bgr, convention.pictures, {.keep = keep, .layout = layout});
        });
      },
      "image"_a, "convention"_a, nb::kw_only(), "keep"_a, "layout"_a = nb::none(),
      "This share of an image's tokens, for polyrope.keep(). Dropping the others can lose right answers.");
  module.def(
      "draw_layout",
      [](const Pixels& screenshot, const Layout& layout) {
        return rgb_of(draw_layout(bgr_of(screenshot), layout));
      },
      "screenshot"_a, "layout"_a, "A copy with the elements outlined.");
}

}  // namespace polyrope::python
