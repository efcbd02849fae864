#pragma once

#include <filesystem>
#include <memory>
#include <opencv2/core/mat.hpp>
#include <optional>
#include <vector>

#include "polyrope/types.h"

namespace polyrope {

/// When each frame of a video is shown, in seconds from the first, and when the last one ends.
struct Timeline {
  std::vector<double> seconds;
  double duration = 0;
};

Timeline even_timeline(Index frames, double fps);

/// A video file or a folder of pictures, read from front to back.
class FrameSource {
 public:
  static std::unique_ptr<FrameSource> open(const std::filesystem::path& source);
  virtual ~FrameSource() = default;

  /// An index is never less than the one before it.
  virtual cv::Mat frame(Index index) = 0;
  /// What a file's header says. It is usually right, but only timeline() can tell.
  virtual std::optional<Timeline> stated_timeline() const { return std::nullopt; }
  /// Runs to the end, so no frame can be read afterwards. `folder_fps` times pictures, which have no times.
  virtual Timeline timeline(double folder_fps) = 0;
};

}  // namespace polyrope
