#include "video/sampling.h"

#include <algorithm>
#include <cmath>

namespace polyrope {
namespace {

constexpr double kMinFrames = 4;
constexpr double kTrimmedSeconds = 1;

/// The frame on the screen at each time. One that appears within half of the usual interval counts, so at a
/// constant rate this is the nearest frame.
std::vector<SampledFrame> frames_on_screen(const Timeline& timeline, const std::vector<double>& times) {
  const std::vector<double>& seconds = timeline.seconds;
  const double usual = timeline.usual_interval();
  std::vector<SampledFrame> sampled;
  for (const double time : times) {
    Index frame = std::upper_bound(seconds.begin() + 1, seconds.end(), time) - seconds.begin() - 1;
    if (frame + 1 < timeline.frames() &&
        seconds[frame + 1] - time <= std::min(usual / 2, time - seconds[frame])) {
      ++frame;
    }
    sampled.push_back({frame, time - seconds[frame] > usual ? time : seconds[frame]});
  }
  return sampled;
}

}  // namespace

std::vector<SampledFrame> sample_in_steps(const Timeline& timeline, double fps, Index max_frames,
                                          Index step) {
  const auto most = static_cast<double>(std::min(max_frames, timeline.frames()));
  const auto wanted = static_cast<Index>(std::min(std::max(timeline.duration * fps, kMinFrames), most));
  std::vector<double> times(std::max<Index>(wanted / step, 1) * step);
  for (std::size_t at = 1; at < times.size(); ++at) {
    times[at] = timeline.seconds.back() * static_cast<double>(at) / static_cast<double>(times.size() - 1);
  }
  return frames_on_screen(timeline, times);
}

// The processor counts in frames of the average rate. The order of each operation decides the ties.
std::vector<SampledFrame> sample_singly(const Timeline& timeline, double fps, Index max_frames) {
  const auto frames = static_cast<double>(timeline.frames()), most = static_cast<double>(max_frames);
  const double rate = timeline.fps.value_or(frames / timeline.duration);
  double first = 0, last = frames - 1;
  if (timeline.duration - 2 * kTrimmedSeconds > most * fps) {
    first = std::trunc(kTrimmedSeconds * rate);
    last = std::min(std::trunc(frames - kTrimmedSeconds * rate), last);
    if (first >= last) first = 0, last = frames - 1;
  }
  // More than there are frames would only repeat some, and repeats are dropped.
  const auto count = static_cast<Index>(
      std::clamp(std::nearbyint(fps * timeline.duration), 1.0, std::min(most, last - first + 1)));
  std::vector<double> times{first / rate};
  for (Index at = 1; at < count; ++at) {
    const double spacing = (last - first) / static_cast<double>(count - 1);
    times.push_back((at + 1 < count ? std::floor(static_cast<double>(at) * spacing + first) : last) / rate);
  }
  return frames_on_screen(timeline, times);
}

std::vector<SampledFrame> sample_all(const Timeline& timeline, Index step) {
  std::vector<SampledFrame> sampled;
  for (Index frame = 0; frame < timeline.frames(); ++frame)
    sampled.push_back({frame, timeline.seconds[frame]});
  while (std::ssize(sampled) % step != 0) sampled.push_back(sampled.back());
  return sampled;
}

}  // namespace polyrope
