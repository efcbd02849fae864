#include "video/sampling.h"

#include <algorithm>
#include <cmath>

namespace polyrope {
namespace {

constexpr double kMinFrames = 4;
constexpr double kTrimmedSeconds = 1;
/// At an uneven rate, a longer interval is a pause, however usual it is.
constexpr double kMaxMotionInterval = 0.1;

/// The most samples that are worth taking: one for each frame. At an uneven rate it may take more, in whole
/// steps, so that no frame which stays for `1 / fps` seconds falls between two samples.
double most_samples(const Timeline& timeline, double fps, Index step) {
  const std::vector<double>& seconds = timeline.seconds;
  double needed = 0;
  for (Index frame = 1; frame < timeline.frames(); ++frame) {
    const double stay = seconds[frame] - seconds[frame - 1];
    if (stay * fps >= 1) needed = std::max(needed, std::max(seconds.back() + stay, timeline.duration) / stay);
  }
  needed -= 1e-3;  // for rounding errors
  const auto frames = static_cast<double>(timeline.frames()), per_step = static_cast<double>(step);
  return needed > frames ? std::ceil(needed / per_step) * per_step : frames;
}

/// The frame on the screen at each time. One that appears within half of the usual interval counts, so at a
/// constant rate this is the nearest frame.
std::vector<SampledFrame> frames_on_screen(const Timeline& timeline, const std::vector<double>& times) {
  const std::vector<double>& seconds = timeline.seconds;
  const double usual =
      timeline.fps ? timeline.usual_interval() : std::min(timeline.usual_interval(), kMaxMotionInterval);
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
  const double most = std::min(static_cast<double>(max_frames), most_samples(timeline, fps, step));
  const auto wanted = static_cast<Index>(std::min(std::max(timeline.duration * fps, kMinFrames), most));
  std::vector<double> times(std::max<Index>(wanted / step, 1) * step);
  const auto count = static_cast<double>(times.size());
  // A last frame that stays for long gets its share of the samples, or the model's clock would run fast.
  const double end = std::max(timeline.seconds.back(), timeline.duration * (count - 1) / count);
  for (std::size_t at = 1; at < times.size(); ++at) times[at] = end * static_cast<double>(at) / (count - 1);
  return frames_on_screen(timeline, times);
}

// The processor counts in frames of the average rate. The order of each operation decides the ties.
std::vector<SampledFrame> sample_singly(const Timeline& timeline, double fps, Index max_frames) {
  const double frames =
      timeline.fps ? static_cast<double>(timeline.frames()) : most_samples(timeline, fps, 1);
  const auto most = static_cast<double>(max_frames);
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
  sampled.reserve(timeline.frames());
  for (Index frame = 0; frame < timeline.frames(); ++frame)
    sampled.push_back({frame, timeline.seconds[frame]});
  while (std::ssize(sampled) % step != 0) sampled.push_back(sampled.back());
  return sampled;
}

}  // namespace polyrope
