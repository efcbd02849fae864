#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <opencv2/core/mat.hpp>
#include <span>

#include "polyrope/video.h"
#include "video/decode_guard.h"
#include "video/timeline.h"

namespace polyrope {

/// A video file or a folder of images.
class FrameSource {
 public:
  using Resize = std::function<cv::Mat(const cv::Mat&)>;
  using Visit = std::function<void(const cv::Mat&)>;

  virtual ~FrameSource() = default;

  virtual const Timeline& timeline() const = 0;
  /// Of every frame, upright.
  virtual cv::Size size() const = 0;
  /// What is known without decoding.
  virtual VideoDamage damage() const = 0;
  /// Gives `visit` the frames in turn, on this thread, after `resize`, which may run on others. `frames`
  /// never falls, but may repeat. Returns how many of them decoding found damaged.
  virtual Index read(std::span<const Index> frames, const Resize& resize, const Visit& visit,
                     DecodeGuard& guard) const = 0;
};

/// With `bytes`, `file` is only what messages call them.
std::unique_ptr<FrameSource> open_video_file(const std::filesystem::path& file,
                                             const std::shared_ptr<const std::string>& bytes,
                                             DecodeGuard& guard);
/// The same for what FFmpeg 5 cannot decode. Returns null if it is no WebP.
std::unique_ptr<FrameSource> open_webp_animation(const std::filesystem::path& file,
                                                 const std::shared_ptr<const std::string>& bytes,
                                                 const DecodeGuard& guard);
/// The images are in the order of their names, with numbers compared by value, and `1 / fps` seconds apart.
std::unique_ptr<FrameSource> open_frame_folder(const std::filesystem::path& folder, double fps,
                                               const DecodeGuard& guard);

}  // namespace polyrope
