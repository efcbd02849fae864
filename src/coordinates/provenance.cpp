#include "coordinates/provenance.h"

namespace polyrope {

std::shared_ptr<const PlacedSegment> record_of(const PlacementContext& context, const Segment& segment) {
  const auto counts_as_text = [&](const GridPlacement& rule) {
    const bool flat = rule.rule == Rule::kFlat || (rule.rule == Rule::kGrid && context.axes.size() == 1);
    return flat && rule.stride == 1 && rule.resume == Resume::kPastLargest;
  };
  const auto& content = segment.content;
  const bool has_shape =
      std::holds_alternative<Segment::Boxes>(content) ||
      (std::holds_alternative<Segment::Image>(content) && !counts_as_text(context.placement.image)) ||
      (std::holds_alternative<Segment::Video>(content) && !counts_as_text(context.placement.video));
  if (!has_shape) return nullptr;
  return std::make_shared<PlacedSegment>(PlacedSegment{{content}, context.cursor});
}

}  // namespace polyrope
