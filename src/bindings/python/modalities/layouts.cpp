// Layouts and their readers. Python cannot change a layout, so threads may share one.
#include <fmt/core.h>

#include "bindings/python/modalities/modalities.h"
#include "polyrope/layout.h"

namespace polyrope::python {
namespace {

void bind_elements(nb::module_& module) {
  nb::class_<LayoutElement>(module, "LayoutElement", "A widget, a line of a web page's text, or a word.")
      .def_ro("box", &LayoutElement::box, "The part that is on screen, in the screenshot's pixels.")
      .def_ro("text", &LayoutElement::text)
      .def_ro("role", &LayoutElement::role)
      .def_ro("parent", &LayoutElement::parent)
      .def_ro("depth", &LayoutElement::depth)
      .def_ro("interactive", &LayoutElement::interactive, "Whether it takes clicks.")
      .def_ro("id", &LayoutElement::id, "Chrome's backendNodeId, Android's resource-id or iOS's name.")
      .def_ro("checked", &LayoutElement::checked)
      .def_ro("focused", &LayoutElement::focused)
      .def_ro("enabled", &LayoutElement::enabled)
      .def_ro("click_point", &LayoutElement::click_point, "Where a click lands on it, if it takes clicks.")
      .def("__repr__", [](const LayoutElement& element) {
        return nb::str("LayoutElement(role={!r}, text={!r}, box={!r})")
            .format(element.role, element.text, element.box);
      });

  nb::class_<Dropped>(module, "Dropped", "How many of a file's boxes were left out, and why.")
      .def_ro("hidden", &Dropped::hidden)
      .def_ro("empty", &Dropped::empty)
      .def_ro("off_screen", &Dropped::off_screen);

  nb::class_<Layout>(module, "Layout", "One screen or page. layout[i] is an element.")
      .def_ro("size", &Layout::size)
      .def_ro("elements", &Layout::elements, "A new list at each use.")
      .def_ro("dropped", &Layout::dropped)
      .def_ro("from_file", &Layout::from_file, "From the file's coordinates to the screenshot's pixels.")
      .def_ro("warning", &Layout::warning, "What the reader could not tell from the file; usually empty.")
      .def("__len__", [](const Layout& layout) { return layout.elements.size(); })
      .def(
          "__getitem__",
          [](const Layout& layout, Index index) {
            return layout.elements.at(index < 0 ? index + std::ssize(layout.elements) : index);
          },
          "index"_a)
      .def("element_at", &Layout::element_at, "point"_a, "The element on which a click at the point lands.")
      .def("target_of", &Layout::target_of, "element"_a,
           "Itself, or its nearest ancestor that takes clicks.");
}

/// Binds read(source, options), with the fields of LayoutOptions as keywords.
template <class Source, class Read>
void bind_reader(nb::module_& module, const char* name, const char* source_name, Read read, const char* doc) {
  module.def(
      name,
      [read](const Source& source, std::optional<cv::Size> size, std::optional<std::filesystem::path> image,
             std::optional<int> orientation, std::optional<Index> page) {
        return read(source, LayoutOptions{size, std::move(image), orientation, page});
      },
      nb::arg(source_name), nb::kw_only(), "size"_a = nb::none(), "image_file"_a = nb::none(),
      "orientation"_a = nb::none(), "page"_a = nb::none(), WithoutGil(), doc);
}

}  // namespace

void bind_layouts(nb::module_& module) {
  using TextOrBytes = std::variant<std::string_view, nb::bytes>;
  const auto parse = [](const TextOrBytes& data, const LayoutOptions& options) {
    const auto* bytes = std::get_if<nb::bytes>(&data);
    return parse_pages(bytes != nullptr ? std::string_view(bytes->c_str(), bytes->size()) : std::get<0>(data),
                       options);
  };

  bind_elements(module);
  bind_reader<std::filesystem::path>(
      module, "read_layout", "file", &read_layout,
      "Reads a file of one page, fitted to a screenshot's `size` or `image_file`.");
  bind_reader<std::filesystem::path>(module, "read_pages", "file", &read_pages, "Reads each page of a file.");
  bind_reader<TextOrBytes>(module, "parse_pages", "data", parse, "read_pages() for a file's text or bytes.");
}

}  // namespace polyrope::python
