#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "coordinates/provenance.h"
#include "polyrope/sequence.h"

namespace polyrope {

/// Removes some slots from a sequence and places what follows again, as it would lie in the shortened prompt.
/// There, a segment that loses all of its tokens is gone, a video that loses whole steps has fewer, and any
/// other loss is as under keep(). Holes and shifts that earlier edits left further on stay.
class GapCloser {
 public:
  /// `removed` is not empty, and lies within the sequence.
  GapCloser(const Sequence& sequence, Span removed);

  Sequence close() &&;

 private:
  bool is_removed(Index slot) const { return slot >= removed_.begin && slot < removed_.end; }
  Span segment_at(Index slot) const;
  double start_of(Index slot) const;
  double distance_for(Span slots, Index first_kept) const;
  void move_token(Index slot, double distance);
  void place_again(Span slots, double distance);
  Span lost_steps(Span slots, Index step_tokens) const;
  void follow_screenshot(Anchor& anchor) const;
  Placed place_at(const PlacedSegment& record) const;

  const Sequence& old_;
  Span removed_;
  std::vector<std::string> axes_;
  Sequence new_;
  /// How far the cursor after the latest segment has moved, and how far it would have if the sequence held
  /// that segment to its end.
  double cursor_distance_ = 0;
  double whole_distance_ = 0;
  /// The old and the new cursor of each image so far, for the boxes anchored to it. Unset: it is removed.
  std::map<double, std::optional<double>> images_;
  Eigen::RowVectorXd row_;
};

}  // namespace polyrope
