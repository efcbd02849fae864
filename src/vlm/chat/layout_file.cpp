#include "vlm/chat/layout_file.h"

#include <limits>

namespace polyrope::vlm {
namespace {

void write_box(SealedWriter& out, const Box& box) {
  for (const double side : {box.left, box.top, box.right, box.bottom}) out.real(side);
}

Box read_box(SealedReader& in) { return {in.real(), in.real(), in.real(), in.real()}; }

/// One of the first `elements`, or none.
std::optional<Index> read_element_index(SealedReader& in, Index elements) {
  const Index index = in.integer("an element's index", -1, elements - 1);
  return index < 0 ? std::nullopt : std::optional(index);
}

void write_element(SealedWriter& out, const LayoutElement& element) {
  write_box(out, element.box);
  out.text(element.text);
  out.text(element.role);
  out.integer(element.parent.value_or(-1));
  out.integer(element.depth);
  out.flag(element.interactive);
  out.text(element.id);
  if (out.flag(element.checked.has_value())) out.flag(*element.checked);
  out.flag(element.focused);
  out.flag(element.enabled);
  if (!out.flag(element.click_point.has_value())) return;
  out.real(element.click_point->x);
  out.real(element.click_point->y);
}

LayoutElement read_element(SealedReader& in, Index earlier) {
  return {.box = read_box(in),
          .text = in.text("a text's length"),
          .role = in.text("a role's length"),
          .parent = read_element_index(in, earlier),
          .depth = static_cast<int>(in.integer("an element's depth", 0, std::numeric_limits<int>::max())),
          .interactive = in.flag(),
          .id = in.text("an id's length"),
          .checked = in.flag() ? std::optional(in.flag()) : std::nullopt,
          .focused = in.flag(),
          .enabled = in.flag(),
          .click_point = in.flag() ? std::optional(cv::Point2d{in.real(), in.real()}) : std::nullopt};
}

}  // namespace

void write_size(SealedWriter& out, cv::Size size) {
  out.integer(size.width);
  out.integer(size.height);
}

cv::Size read_size(SealedReader& in) {
  const auto side = [&] {
    return static_cast<int>(in.integer("a size", 0, std::numeric_limits<int>::max()));
  };
  return {side(), side()};
}

void write_layout(SealedWriter& out, const Layout& layout) {
  write_size(out, layout.size);
  out.integer(std::ssize(layout.elements));
  for (const LayoutElement& element : layout.elements) write_element(out, element);
  out.integer(std::ssize(layout.hit_regions));
  for (const HitRegion& region : layout.hit_regions) {
    write_box(out, region.box);
    out.integer(region.element.value_or(-1));
  }
}

Layout read_layout(SealedReader& in) {
  Layout layout{.size = read_size(in)};
  for (Index left = in.count("the number of elements", 1); left > 0; --left)
    layout.elements.push_back(read_element(in, std::ssize(layout.elements)));
  for (Index left = in.count("the number of regions", 1); left > 0; --left)
    layout.hit_regions.push_back({read_box(in), read_element_index(in, std::ssize(layout.elements))});
  return layout;
}

}  // namespace polyrope::vlm
