#include <algorithm>

#include "base/require.h"
#include "coordinates/place.h"

namespace polyrope {
namespace {

double count_tokens(const std::vector<TextBox>& elements) {
  double tokens = 0;
  for (const TextBox& box : elements) {
    const Index number = &box - elements.data();
    require(box.left >= 0 && box.left <= box.right && box.right <= 1 && box.top >= 0 &&
                box.top <= box.bottom && box.bottom <= 1,
            "box {} is [{}, {}, {}, {}], but must be [left, top, right, bottom] as fractions from 0 to 1",
            number, box.left, box.top, box.right, box.bottom);
    require(box.tokens >= 0 && box.depth >= 0,
            "box {} has {} tokens at depth {}, but neither can be negative", number, box.tokens, box.depth);
    tokens += box.tokens;
  }
  return tokens;
}

Index cell_under(double fraction, Index cells) {
  return std::min(static_cast<Index>(fraction * cells), cells - 1);
}

// An element's tokens run from left to right along its middle, as its text does.
void anchor_boxes(const PlacementContext& context, const Segment::Boxes& boxes, Coordinates& rows) {
  const Grid& grid = boxes.anchor->grid;
  const Index axes[] = {context.row_axis(), context.column_axis()};
  PlacementContext before_screenshot = context;
  before_screenshot.cursor = boxes.anchor->cursor;
  const Coordinates patches = place_image(before_screenshot, grid).coordinates;
  require(!context.placement.image.is_tower(),
          "boxes are anchored in a language model, not in a vision encoder");

  Index slot = 0;
  for (const TextBox& box : boxes.elements) {
    const Index row = cell_under((box.top + box.bottom) / 2, grid.rows);
    for (Index token = 0; token < box.tokens; ++token, ++slot) {
      const Index column =
          cell_under(box.left + (box.right - box.left) * (token + 0.5) / box.tokens, grid.columns);
      for (const Index axis : axes) rows(slot, axis) = patches(row * grid.columns + column, axis);
    }
  }
}

void lay_out_page(const PlacementContext& context, const std::vector<TextBox>& elements, Coordinates& rows) {
  const std::optional<Index> axes[] = {context.row_axis(), context.column_axis(), context.find_axis("width"),
                                       context.find_axis("height"), context.find_axis("depth")};
  const double extent = context.placement.page_extent;
  Index slot = 0;
  for (const TextBox& box : elements) {
    const double values[] = {extent * (box.top + box.bottom) / 2, extent * (box.left + box.right) / 2,
                             extent * (box.right - box.left), extent * (box.bottom - box.top),
                             1.0 * box.depth};
    for (std::size_t i = 0; i < std::size(axes); ++i) {
      if (axes[i]) rows.col(*axes[i]).segment(slot, box.tokens).setConstant(context.cursor + values[i]);
    }
    slot += box.tokens;
  }
}

}  // namespace

Placed place_boxes(const PlacementContext& context, const Segment::Boxes& boxes) {
  Placed result{.coordinates = context.blank(count_tokens(boxes.elements))};
  result.next = place_text(context, result.coordinates);
  if (boxes.anchor) {
    anchor_boxes(context, boxes, result.coordinates);
  } else {
    lay_out_page(context, boxes.elements, result.coordinates);
  }
  if (result.coordinates.size() > 0) result.next = std::max(result.next, result.coordinates.maxCoeff() + 1);
  return result;
}

}  // namespace polyrope
