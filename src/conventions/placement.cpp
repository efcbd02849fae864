#include "conventions/placement.h"

#include <fmt/format.h>

#include <cmath>

#include "base/bounds.h"
#include "conventions/schema.h"

namespace polyrope {
namespace {

void validate_rule(std::string_view kind, const GridPlacement& rule) {
  const auto field = [&](std::string_view name) { return fmt::format("placement.{}.{}", kind, name); };
  require_positive(field("rate"), rule.rate);
  require_positive(field("stride"), rule.stride);
  require_positive(field("radius"), rule.radius);
  require_within(field("blend"), rule.blend, 0, 1);
  require_within(field("merge"), rule.merge, 1, 64);
  require(std::isfinite(rule.origin), "{} must be finite", field("origin"));

  const GridPlacement plain;
  schema::keys(rule, [&](std::string_view name, auto member) {
    require(rule_reads(rule, name) || rule.*member == plain.*member, "{} is not an option of its rule",
            field(name));
  });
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

}  // namespace polyrope
