// Which frames of a video a model sees.

#pragma once

#include <vector>

#include "video/timeline.h"

namespace polyrope {

struct SampledFrame {
  Index frame = 0;
  /// When it appears or, if it has been on the screen for long, when it is sampled.
  double seconds = 0;
};

/// The rule of qwen-vl-utils: at least 4 frames, in whole steps of `step`, spread evenly from the first frame
/// to the last.
std::vector<SampledFrame> sample_in_steps(const Timeline& timeline, double fps, Index max_frames, Index step);

/// The rule of SmolVLM2's processor: times are rounded down, and a long video loses a second at each end.
std::vector<SampledFrame> sample_singly(const Timeline& timeline, double fps, Index max_frames);

/// Every frame, with the last one filling up its step.
std::vector<SampledFrame> sample_all(const Timeline& timeline, Index step);

}  // namespace polyrope
