#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <opencv2/core/mat.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "polyrope/pictures.h"
#include "polyrope/segment.h"

namespace polyrope {

class FrameSource;

struct VideoOptions {
  static constexpr Index kDefaultTotalTokens = 115'200;

  /// The frames to take for each second, and at most. Default: the model's, which are 2 and 768 for Qwen, and
  /// 1 and 64 for SmolVLM2.
  std::optional<double> fps;
  std::optional<Index> max_frames;
  /// Caps the area of each frame, within the model's own video limits. Default: the area of 768 tokens.
  std::optional<Index> max_pixels;
  /// The rate at which a folder's images were taken. Default: `fps`, and none of them is left out.
  std::optional<double> folder_fps;
  /// Frames shrink until all of them together fit in this many tokens. Default: 115,200, as in qwen-vl-utils.
  /// SmolVLM2's frames have one size, so it gets fewer of them instead.
  std::optional<Index> total_tokens;
  /// A video whose own frames have more pixels is refused. Default: ReadImageOptions::max_pixels.
  std::optional<Index> max_source_pixels;
  /// Bounds the time: a video is refused if its chosen frames, with those that they are predicted from, have
  /// more pixels together. Default: no limit.
  std::optional<Index> max_decoded_pixels;
};

/// How much of a video could be used.
struct VideoDamage {
  /// The time that its readable frames cover, and the length of the whole, as far as the file tells.
  double used_seconds = 0;
  double total_seconds = 0;
  /// The file ends before the video does.
  bool cut_short = false;
  /// The chosen frames that were decoded with errors, or that an earlier frame had to stand in for.
  Index damaged_frames = 0;
  /// All this in one line for the user. It is empty if no damage was found.
  std::string warning;
};

/// The frames that a model sees of a video, chosen and sized by the model's own rule. They are what a player
/// shows: upright, in the right colours and at their true times. It keeps the file open, and holds no frames.
class VideoClip {
 public:
  /// Called on the caller's thread between packets, and while it waits for other threads. It may throw to
  /// abandon the work.
  using Poll = std::function<void()>;

  /// Opens a file that FFmpeg decodes, or a folder of images, in the order of their names with numbers
  /// compared by value. It reads a file's timestamps to the end, but decodes only the first frame.
  VideoClip(const std::filesystem::path& source, const PictureSettings& settings,
            const VideoOptions& options = {}, const Poll& poll = {});
  /// The same for a file's bytes, which may come from other people. Only the common formats are read.
  VideoClip(std::shared_ptr<const std::string> bytes, const PictureSettings& settings,
            const VideoOptions& options = {}, const Poll& poll = {});

  /// Which of the source's frames were chosen. One that stays on the screen for long may repeat.
  const std::vector<Index>& frames() const { return frames_; }
  /// For each step, the time halfway between its first and last frames, in seconds from the video's first
  /// frame.
  const std::vector<double>& step_seconds() const { return step_seconds_; }
  /// The video's length in seconds, and that over the number of steps.
  double duration() const { return duration_; }
  double seconds_per_step() const { return duration_ / static_cast<double>(grid_.steps); }
  /// The pixels of a frame, after resizing.
  cv::Size size() const { return size_; }
  const Grid& grid() const { return grid_; }
  Segment segment() const { return video(grid_, seconds_per_step()); }
  /// The damage that shows without decoding.
  VideoDamage damage() const { return damage_with(0); }

  /// Decodes the chosen frames, on as many threads as cv::setNumThreads allows, and gives `visit` each step's
  /// resized frames in order, ready for cut_patches(). Returns damage(), with what decoding found.
  VideoDamage for_each_step(const std::function<void(std::span<const cv::Mat>)>& visit,
                            const Poll& poll = {}) const;

 private:
  VideoClip(std::filesystem::path source, std::shared_ptr<const std::string> bytes,
            const PictureSettings& settings, const VideoOptions& options, const Poll& poll);

  VideoDamage damage_with(Index damaged_frames) const;

  std::filesystem::path path_;  // empty for bytes
  PictureSettings settings_;
  VideoOptions options_;
  std::shared_ptr<const FrameSource> source_;
  std::vector<Index> frames_;
  std::vector<double> step_seconds_;
  double duration_ = 0;
  cv::Size size_;
  Grid grid_;
};

}  // namespace polyrope
