#pragma once

#include <optional>
#include <vector>

#include "polyrope/types.h"

namespace polyrope {

/// When each frame of a video appears, in seconds from the first, and when the last one ends.
struct Timeline {
  std::vector<double> seconds;
  double duration = 0;
  /// The frame rate, if it is constant.
  std::optional<double> fps;

  static Timeline constant_rate(Index frames, double fps);

  Index frames() const { return std::ssize(seconds); }
  /// The median time from one frame to the next.
  double usual_interval() const;
};

}  // namespace polyrope
