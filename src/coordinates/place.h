#pragma once

#include <optional>
#include <string>
#include <vector>

#include "polyrope/placement.h"
#include "polyrope/segment.h"

namespace polyrope {

/// All that placing a segment depends on.
struct PlacementContext {
  const Placement& placement;
  const std::vector<std::string>& axes;
  double cursor = 0;
  Index token_limit = 0;

  std::optional<Index> find_axis(const std::string& name) const;
  /// The columns of the row and column axes. Throws if the convention lacks them.
  Index row_axis() const;
  Index column_axis() const;
  /// The first column that is neither the row axis nor the column axis.
  Index time_axis() const;
  /// Throws if `tokens` is past the limit. It is a double so that a product of sizes cannot overflow.
  Index within_limit(double tokens) const;
  Coordinates blank(double tokens) const { return {within_limit(tokens), std::ssize(axes)}; }
};

/// A segment's coordinates and the cursor after it.
struct Placed {
  Coordinates coordinates;
  double next = 0;
  /// In a video with audio, the audio tokens.
  std::vector<Index> audio;
};

/// Throws unless every side is positive and the tokens are within the limit.
void validate_grid(const Grid& grid, Index token_limit);

/// Fills `rows` and returns the cursor after them.
double place_text(const PlacementContext& context, Eigen::Ref<Coordinates> rows);
Placed place_image(const PlacementContext& context, const Grid& grid);
Placed place_video(const PlacementContext& context, const Segment::Video& video);
Placed place_boxes(const PlacementContext& context, const Segment::Boxes& boxes);
/// Interleaves `tokens` of audio with a placed video.
Placed interleave_audio(const PlacementContext& context, const Placed& video, Index tokens);

/// Any segment, less the tokens that it does not keep.
Placed place(const PlacementContext& context, const Segment& segment);

}  // namespace polyrope
