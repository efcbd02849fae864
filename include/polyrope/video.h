#pragma once

#include <filesystem>
#include <functional>
#include <opencv2/core/mat.hpp>
#include <optional>
#include <span>
#include <vector>

#include "polyrope/pictures.h"
#include "polyrope/segment.h"

namespace polyrope {

struct VideoOptions {
  /// The frames to take for each second. At least 4 are taken, if there are as many.
  double fps = 2;
  Index max_frames = 768;
  /// Caps the area of each frame, within the model's own video limits. Default: the area of 768 tokens.
  std::optional<Index> max_pixels;
  /// The rate at which a folder's pictures were taken. Default: `fps`, and none of them is left out.
  std::optional<double> folder_fps;
};

/// The frames that a model sees of a video: spread evenly in time from the first to the last, in whole steps,
/// and sized by its video limits. It keeps them if they take at most 256 MB and the file's header
/// foretold which they would be. Otherwise it decodes them again, a step at a time.
class VideoClip {
 public:
  /// Opens any file that OpenCV's FFmpeg decodes, or a folder of pictures, in the order of their names with
  /// numbers compared by value. It runs through a file once, since containers often misstate their length.
  VideoClip(const std::filesystem::path& source, const PictureSettings& settings,
            const VideoOptions& options = {});

  /// Which of the source's frames were chosen.
  const std::vector<Index>& frames() const { return frames_; }
  /// For each step, the time halfway between its first and last frames.
  const std::vector<double>& step_seconds() const { return step_seconds_; }
  /// The video's duration over the number of steps.
  double seconds_per_step() const { return seconds_per_step_; }
  /// The pixels of a frame, after resizing.
  cv::Size size() const { return size_; }
  const Grid& grid() const { return grid_; }
  Segment segment() const { return video(grid_, seconds_per_step_); }

  /// Gives `visit` each step's resized frames in order, ready for cut_patches().
  void for_each_step(const std::function<void(std::span<const cv::Mat>)>& visit) const;

 private:
  std::filesystem::path source_;
  std::vector<Index> frames_;
  std::vector<double> step_seconds_;
  double seconds_per_step_ = 0;
  cv::Size size_;
  Grid grid_;
  std::vector<cv::Mat> kept_;  // one for each of frames_, or none
};

}  // namespace polyrope
