#include "video/timeline.h"

#include <algorithm>

namespace polyrope {

Timeline Timeline::constant_rate(Index frames, double fps) {
  Timeline timeline{std::vector<double>(frames), static_cast<double>(frames) / fps, fps};
  for (Index frame = 0; frame < frames; ++frame) timeline.seconds[frame] = static_cast<double>(frame) / fps;
  return timeline;
}

double Timeline::usual_interval() const {
  if (frames() < 2) return duration;
  std::vector<double> intervals;
  for (Index frame = 1; frame < frames(); ++frame) intervals.push_back(seconds[frame] - seconds[frame - 1]);
  const auto median = intervals.begin() + (std::ssize(intervals) - 1) / 2;
  std::ranges::nth_element(intervals, median);
  return *median;
}

}  // namespace polyrope
