#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/require.h"
#include "polyrope/patches.h"
#include "polyrope/video.h"
#include "video/frame_source.h"

namespace polyrope {
namespace {

// The Qwen authors' bounds.
constexpr Index kMinFrames = 4;
constexpr Index kMaxFrameTokens = 768;
/// The most memory that a clip holds to save decoding its file again.
constexpr double kMaxKeptBytes = 256 << 20;

void validate_options(const VideoOptions& options, Index step) {
  const auto is_rate = [](double fps) { return fps > 0 && std::isfinite(fps); };
  require(is_rate(options.fps), "fps is {}, but must be above 0", options.fps);
  require(is_rate(options.folder_fps.value_or(1)), "folder_fps is {}, but must be above 0",
          options.folder_fps.value_or(1));
  require(options.max_frames >= step, "max_frames is {}, but one step has {} frames", options.max_frames,
          step);
  require(options.max_pixels.value_or(1) > 0, "max_pixels is {}, but must be above 0",
          options.max_pixels.value_or(1));
}

/// Whole steps of frames, nearest to evenly spaced times from the first frame's to the last one's.
std::vector<Index> spread_over(const Timeline& timeline, Index step, const VideoOptions& options) {
  const std::vector<double>& seconds = timeline.seconds;
  const double wanted = std::max<double>(timeline.duration * options.fps, kMinFrames);
  const auto most = static_cast<double>(std::min(options.max_frames, std::ssize(seconds)));
  std::vector<Index> frames(std::max(static_cast<Index>(std::min(wanted, most)) / step, Index{1}) * step);
  for (Index i = 1; i < std::ssize(frames); ++i) {
    const double time = seconds.back() * static_cast<double>(i) / static_cast<double>(frames.size() - 1);
    const Index after = std::lower_bound(seconds.begin(), seconds.end() - 1, time) - seconds.begin();
    frames[i] = after > 0 && time - seconds[after - 1] < seconds[after] - time ? after - 1 : after;
  }
  return frames;
}

/// Every frame, with the last one filling up its step.
std::vector<Index> every_frame(Index count, Index step) {
  std::vector<Index> frames(count);
  std::iota(frames.begin(), frames.end(), 0);
  frames.resize((count + step - 1) / step * step, count - 1);
  return frames;
}

cv::Size capped_size(cv::Size original, Index frames, PictureSettings settings, const VideoOptions& options) {
  const Index token_side = settings.patch * settings.merge;
  const Index cap = options.max_pixels.value_or(kMaxFrameTokens * token_side * token_side);
  const cv::Size size = frame_size(original, frames, settings);
  if (size.area() <= cap) return size;
  settings.image_pixels = {.min = cap, .max = cap};
  return image_size(original, settings);
}

/// Frames at their final size, and which they are.
struct Foreseen {
  std::vector<Index> frames;
  std::vector<cv::Mat> pixels;
};

/// The frames that will be chosen if the file's header is right, or none.
Foreseen foresee(FrameSource& reader, cv::Size original, const PictureSettings& settings,
                 const VideoOptions& options) {
  const std::optional<Timeline> stated = reader.stated_timeline();
  if (!stated) return {};
  try {
    Foreseen foreseen{.frames = spread_over(*stated, settings.temporal_patch, options)};
    const cv::Size size = capped_size(original, std::ssize(foreseen.frames), settings, options);
    if (3.0 * size.area() * static_cast<double>(foreseen.frames.size()) > kMaxKeptBytes) return {};
    for (const Index index : foreseen.frames) {
      const cv::Mat frame = reader.frame(index);
      if (frame.size() != original) return {};
      foreseen.pixels.push_back(resample(frame, size));
    }
    return foreseen;
  } catch (const Error&) {
    return {};  // the header promised more than the file holds; any other fault comes up again
  }
}

}  // namespace

VideoClip::VideoClip(const std::filesystem::path& source, const PictureSettings& settings,
                     const VideoOptions& options)
    : source_(source) {
  settings.validate();
  const Index step = settings.temporal_patch;
  validate_options(options, step);
  const std::unique_ptr<FrameSource> reader = FrameSource::open(source);
  const cv::Size original = reader->frame(0).size();
  Foreseen foreseen = foresee(*reader, original, settings, options);
  Timeline timeline = reader->timeline(options.folder_fps.value_or(options.fps));

  const Index count = std::ssize(timeline.seconds);
  if (is_directory(source) && !options.folder_fps && count <= options.max_frames / step * step) {
    frames_ = every_frame(count, step);
    timeline.duration = static_cast<double>(frames_.size()) / options.fps;
  } else {
    frames_ = spread_over(timeline, step, options);
  }
  for (Index first = 0; first < std::ssize(frames_); first += step) {
    step_seconds_.push_back((timeline.seconds[frames_[first]] + timeline.seconds[frames_[first + step - 1]]) /
                            2);
  }
  size_ = capped_size(original, std::ssize(frames_), settings, options);
  grid_ = grid_of(size_, settings, std::ssize(frames_));
  seconds_per_step_ = timeline.duration / static_cast<double>(grid_.steps);
  if (foreseen.frames == frames_) kept_ = std::move(foreseen.pixels);
}

void VideoClip::for_each_step(const std::function<void(std::span<const cv::Mat>)>& visit) const {
  const std::unique_ptr<FrameSource> reader = kept_.empty() ? FrameSource::open(source_) : nullptr;
  cv::Size original;
  const auto decode = [&](Index index) {
    const cv::Mat frame = reader->frame(index);
    if (original.empty()) original = frame.size();
    require(frame.size() == original, "{}: frame {} is {}x{}, but the first is {}x{}", source_.string(),
            index, frame.cols, frame.rows, original.width, original.height);
    return resample(frame, size_);
  };
  std::vector<cv::Mat> step;
  for (std::size_t at = 0; at < frames_.size(); ++at) {
    step.push_back(reader ? decode(frames_[at]) : kept_[at].clone());  // a visitor may draw on its frames
    if (std::ssize(step) < std::ssize(frames_) / grid_.steps) continue;
    visit(step);
    step.clear();
  }
}

}  // namespace polyrope
