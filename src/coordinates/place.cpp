#include "coordinates/place.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/bounds.h"

namespace polyrope {
namespace {

Index needed_axis(const PlacementContext& context, std::string_view field, const std::string& name) {
  const std::optional<Index> axis = context.find_axis(name);
  require(axis.has_value(), "placement.{} is \"{}\", but the convention's axes are {}", field, name,
          fmt::join(context.axes, ", "));
  return *axis;
}

void validate_rule(std::string_view kind, const GridPlacement& rule) {
  const auto field = [&](std::string_view name) { return fmt::format("placement.{}.{}", kind, name); };
  require_positive(field("rate"), rule.rate);
  require_positive(field("stride"), rule.stride);
  require_positive(field("radius"), rule.radius);
  require_within(field("blend"), rule.blend, 0, 1);
  require_within(field("merge"), rule.merge, 1, 64);
  require(std::isfinite(rule.origin), "{} must be finite", field("origin"));

  const GridPlacement plain;
  const auto option = [&](std::string_view name, auto member) {
    require(rule_reads(rule, name) || rule.*member == plain.*member, "{} is not an option of its rule",
            field(name));
  };
  option("time", &GridPlacement::time);
  option("rate", &GridPlacement::rate);
  option("whole_times", &GridPlacement::whole_times);
  option("resume", &GridPlacement::resume);
  option("stride", &GridPlacement::stride);
  option("radius", &GridPlacement::radius);
  option("blend", &GridPlacement::blend);
  option("merge", &GridPlacement::merge);
  option("merge_order", &GridPlacement::merge_order);
  option("origin", &GridPlacement::origin);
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

bool rule_reads(const GridPlacement& rule, std::string_view key) {
  const bool timed = rule.rule == Rule::kGrid || rule.rule == Rule::kReset || rule.rule == Rule::kDiagonal;
  if (key == "rule") return true;
  if (key == "time") return timed || rule.time != Time::kSeconds;
  if (key == "rate") return timed || rule.is_tower();
  if (key == "whole_times") return timed;
  if (key == "resume") return !rule.is_tower();
  if (key == "stride") return rule.rule == Rule::kFlat;
  if (key == "radius" || key == "blend") return rule.rule == Rule::kCircle;
  return rule.is_tower();
}

void Placement::validate() const {
  validate_rule("image", image);
  validate_rule("video", video);
  require_positive("placement.chunk_seconds", chunk_seconds);
  require_positive("placement.page_extent", page_extent);
  require(std::isfinite(text_stride) && text_stride >= 0,
          "placement.text_stride is {}, but must be finite and not negative", text_stride);
  require(row_axis != column_axis, "placement.row_axis and column_axis are both \"{}\"", row_axis);
  require(sound == Sound::kRefused || (video.rule == Rule::kGrid && video.time == Time::kSeconds),
          "placement.sound needs a video on the grid rule with its time in seconds");
}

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
