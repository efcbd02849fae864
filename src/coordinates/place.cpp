#include "coordinates/place.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/require.h"

namespace polyrope {
namespace {

Index needed_axis(const PlacementContext& context, std::string_view field, const std::string& name) {
  const std::optional<Index> axis = context.find_axis(name);
  require(axis.has_value(), "placement.{} is \"{}\", but the convention's axes are {}", field, name,
          fmt::join(context.axes, ", "));
  return *axis;
}

struct Placer {
  const PlacementContext& context;

  Placed operator()(const Segment::Text& text) const {
    require(text.tokens >= 0, "a segment has {} tokens, but a count cannot be negative", text.tokens);
    Placed result{.coordinates = context.blank(text.tokens)};
    result.next = place_text(context, result.coordinates);
    return result;
  }
  Placed operator()(const Segment::Image& image) const { return place_image(context, image.grid); }
  Placed operator()(const Segment::Video& video) const { return place_video(context, video); }
  Placed operator()(const Segment::Boxes& boxes) const { return place_boxes(context, boxes); }
  Placed operator()(const Segment::Placed& given) const {
    const double past = given.coordinates.size() == 0 ? context.cursor : given.coordinates.maxCoeff() + 1;
    return {.coordinates = given.coordinates, .next = given.next.value_or(std::max(context.cursor, past))};
  }
};

Coordinates kept_rows(const Coordinates& all, const std::vector<Index>& kept) {
  Index previous = -1;
  for (const Index token : kept) {
    require(token > previous && token < all.rows(),
            "kept token {} is out of place: the indices must rise, from 0 to below the segment's {} tokens",
            token, all.rows());
    previous = token;
  }
  return all(kept, Eigen::all);
}

}  // namespace

std::optional<Index> PlacementContext::find_axis(const std::string& name) const {
  const auto found = std::find(axes.begin(), axes.end(), name);
  if (found == axes.end()) return std::nullopt;
  return found - axes.begin();
}

Index PlacementContext::row_axis() const { return needed_axis(*this, "row_axis", placement.row_axis); }
Index PlacementContext::column_axis() const {
  return needed_axis(*this, "column_axis", placement.column_axis);
}

Index PlacementContext::time_axis() const {
  const auto found = std::find_if(axes.begin(), axes.end(), [&](const std::string& name) {
    return name != placement.row_axis && name != placement.column_axis;
  });
  require(found != axes.end(), "the convention has no axis for time, only {}", fmt::join(axes, ", "));
  return found - axes.begin();
}

Index PlacementContext::within_limit(double tokens) const {
  require(tokens <= token_limit, "a segment of {:.0f} tokens is past the limit of {}", tokens, token_limit);
  return static_cast<Index>(tokens);
}

double place_text(const PlacementContext& context, Eigen::Ref<Coordinates> rows) {
  double position = context.cursor;
  // Added one by one, so that a fractional cursor gives the same bits however the text is cut.
  for (Index token = 0; token < rows.rows(); ++token) {
    rows.row(token).setConstant(position);
    position += context.placement.text_stride;
  }
  return position;
}

Placed place(const PlacementContext& context, const Segment& segment) {
  Placed result = std::visit(Placer{context}, segment.content);
  if (segment.kept) result.coordinates = kept_rows(result.coordinates, *segment.kept);
  require(std::isfinite(result.next), "the cursor after a segment is {}, but must be finite", result.next);
  return result;
}

}  // namespace polyrope
