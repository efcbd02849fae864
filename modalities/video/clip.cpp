#include <algorithm>
#include <cmath>

#include "base/naming_file.h"
#include "base/require.h"
#include "polyrope/patches.h"
#include "polyrope/tiles.h"
#include "polyrope/video.h"
#include "video/frame_source.h"
#include "video/sampling.h"

namespace polyrope {
namespace {

// The bounds of qwen-vl-utils, in tokens. The total is 90% of a context of 128,000. It shrinks a frame only
// so far.
constexpr Index kMaxFrameTokens = 768;
constexpr double kTotalTokens = VideoOptions::kDefaultTotalTokens;
constexpr double kMinBudgetedFrameTokens = 1.05 * 128;

void validate_options(const VideoOptions& options) {
  const auto require_positive = [](const char* name, const auto& value) {
    require(!value || (*value > 0 && std::isfinite(*value)), "{} is {}, but must be above 0", name,
            value.value_or(0));
  };
  require_positive("fps", options.fps);
  require_positive("folder_fps", options.folder_fps);
  require_positive("max_pixels", options.max_pixels);
  require_positive("total_tokens", options.total_tokens);
  require_positive("max_source_pixels", options.max_source_pixels);
  require_positive("max_decoded_pixels", options.max_decoded_pixels);
}

/// A tile cannot shrink, so there the token budget bounds the number of frames.
Index most_frames(const PictureSettings& settings, const VideoOptions& options) {
  const Index max_frames = options.max_frames.value_or(settings.video_max_frames);
  const Index step = settings.temporal_patch;
  require(max_frames >= step, "max_frames is {}, but one step has {} frames", max_frames, step);
  if (settings.sizing != Sizing::kTiles || !options.total_tokens) return max_frames;
  const Index step_tokens = grid_of({settings.tile, settings.tile}, settings).tokens();
  require(*options.total_tokens >= step_tokens, "total_tokens is {}, but one frame has {} tokens",
          *options.total_tokens, step_tokens);
  return std::min(max_frames / step, *options.total_tokens / step_tokens) * step;
}

/// The largest area that the options leave for each frame.
Index max_frame_area(Index steps, const PictureSettings& settings, const VideoOptions& options) {
  const Index token_area = Index{settings.patch} * settings.merge * settings.patch * settings.merge;
  require(options.total_tokens.value_or(steps) >= steps,
          "total_tokens is {}, but the video has {} steps; raise it, or lower max_frames",
          options.total_tokens.value_or(0), steps);
  const double step_tokens = options.total_tokens ? static_cast<double>(*options.total_tokens) / steps
                                                  : std::max(kTotalTokens / steps, kMinBudgetedFrameTokens);
  const double area =
      std::min<double>(options.max_pixels.value_or(kMaxFrameTokens * token_area), step_tokens * token_area);
  return static_cast<Index>(std::min<double>(area, ReadImageOptions{}.max_pixels));
}

cv::Size resized_size(cv::Size original, Index frames, PictureSettings settings,
                      const VideoOptions& options) {
  if (settings.sizing == Sizing::kTiles) return {settings.tile, settings.tile};
  const Index cap = max_frame_area(frames / settings.temporal_patch, settings, options);
  const cv::Size size = frame_size(original, frames, settings);
  if (size.area() <= cap) return size;
  settings.image_pixels = {.min = cap, .max = cap};
  return image_size(original, settings);
}

}  // namespace

VideoClip::VideoClip(const std::filesystem::path& source, const PictureSettings& settings,
                     const VideoOptions& options, const Poll& poll)
    : VideoClip(source, nullptr, settings, options, poll) {}

VideoClip::VideoClip(std::shared_ptr<const std::string> bytes, const PictureSettings& settings,
                     const VideoOptions& options, const Poll& poll)
    : VideoClip({}, bytes ? std::move(bytes) : std::make_shared<const std::string>(), settings, options,
                poll) {}

VideoClip::VideoClip(std::filesystem::path source, std::shared_ptr<const std::string> bytes,
                     const PictureSettings& settings, const VideoOptions& options, const Poll& poll)
    : path_(std::move(source)), settings_(settings), options_(options) {
  settings.validate();
  validate_options(options);
  settings_.split_into_tiles = false;  // a frame is never tiled
  const double fps = options.fps.value_or(settings.video_fps);
  const Index max_frames = most_frames(settings, options), step = settings.temporal_patch;

  std::error_code unreadable;
  const bool folder = is_directory(path_, unreadable);
  const std::filesystem::path name = bytes ? "the video" : path_;
  source_ = DecodeGuard::over(options, poll, [&](DecodeGuard& guard) {
    return folder ? open_frame_folder(path_, options.folder_fps.value_or(fps), guard)
                  : open_video_file(name, bytes, guard);
  });
  const Timeline& timeline = source_->timeline();
  const bool all = folder && !options.folder_fps && timeline.frames() <= max_frames / step * step;
  const std::vector<SampledFrame> sampled = all ? sample_all(timeline, step)
                                            : settings.sizing == Sizing::kTiles && step == 1
                                                ? sample_singly(timeline, fps, max_frames)
                                                : sample_in_steps(timeline, fps, max_frames, step);

  for (const SampledFrame& each : sampled) frames_.push_back(each.frame);
  for (std::size_t first = 0; first + step <= sampled.size(); first += step) {
    step_seconds_.push_back((sampled[first].seconds + sampled[first + step - 1].seconds) / 2);
  }
  duration_ = all ? static_cast<double>(frames_.size()) / fps : timeline.duration;
  size_ = naming_file(name,
                      [&] { return resized_size(source_->size(), std::ssize(frames_), settings, options); });
  grid_ = grid_of(size_, settings, std::ssize(frames_));
}

VideoDamage VideoClip::for_each_step(const std::function<void(std::span<const cv::Mat>)>& visit,
                                     const Poll& poll) const {
  const auto resize = [&](const cv::Mat& frame) {
    return settings_.sizing == Sizing::kTiles ? cut_tiles(frame, settings_).overview : resample(frame, size_);
  };
  std::vector<cv::Mat> step;
  const auto collect = [&](const cv::Mat& frame) {
    step.push_back(frame.clone());  // a visitor may draw on a frame that comes again
    if (std::ssize(step) < settings_.temporal_patch) return;
    visit(step);
    step.clear();
  };
  return damage_with(DecodeGuard::over(
      options_, poll, [&](DecodeGuard& guard) { return source_->read(frames_, resize, collect, guard); }));
}

VideoDamage VideoClip::damage_with(Index damaged_frames) const {
  VideoDamage damage = source_->damage();
  damage.damaged_frames = damaged_frames;
  const double lost = damage.total_seconds - damage.used_seconds;
  const bool lost_time = lost > 1e-3;
  if (!lost_time && !damage.cut_short && damaged_frames == 0) return damage;

  const int decimals = lost_time && lost < 0.1 ? 2 : 1;
  damage.warning =
      fmt::format("{}the video is {}; {:.{}f} s", path_.empty() ? "" : path_.string() + ": ",
                  damage.cut_short ? "damaged and cut short" : "damaged", damage.used_seconds, decimals);
  if (lost_time) damage.warning += fmt::format(" of its {:.{}f} s", damage.total_seconds, decimals);
  damage.warning += " were used";
  if (damaged_frames > 0) {
    damage.warning +=
        fmt::format(", with errors in {} of the {} frames taken", damaged_frames, frames_.size());
  }
  return damage;
}

}  // namespace polyrope
