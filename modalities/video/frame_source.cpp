#include "video/frame_source.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <opencv2/videoio.hpp>
#include <set>
#include <string>

#include "base/letter_case.h"
#include "base/require.h"
#include "polyrope/image.h"

namespace polyrope {
namespace {

namespace fs = std::filesystem;

/// Over 9 hours at 30 frames a second. It bounds the memory that is taken on a header's word.
constexpr double kMaxStatedFrames = 1 << 20;

class PictureFolder : public FrameSource {
 public:
  explicit PictureFolder(const fs::path& folder) {
    const std::set<std::string> endings{".bmp", ".jpeg", ".jpg",  ".pgm", ".png",
                                        ".ppm", ".tif",  ".tiff", ".webp"};
    std::error_code error;
    for (const fs::path& file : fs::directory_iterator(folder, error)) {
      const bool hidden = file.filename().string().starts_with('.');
      if (!hidden && endings.contains(lower_case(file.extension().string()))) files_.push_back(file);
    }
    require(!files_.empty(), "{}: the folder has no pictures to use as frames", folder.string());
    std::sort(files_.begin(), files_.end(), [](const fs::path& a, const fs::path& b) {
      return strverscmp(lower_case(a.filename().string()).c_str(),
                        lower_case(b.filename().string()).c_str()) < 0;
    });
  }

  cv::Mat frame(Index index) override { return read_image(files_.at(index)); }
  Timeline timeline(double folder_fps) override { return even_timeline(std::ssize(files_), folder_fps); }

 private:
  std::vector<fs::path> files_;
};

class VideoFile : public FrameSource {
 public:
  explicit VideoFile(const fs::path& file) : file_(file) {
    // FFmpeg would take a relative name such as "rtp:1" for an address.
    require(is_regular_file(file), "{}: there is no such video file or folder of frames", file.string());
    require(capture_->open(absolute(file), cv::CAP_FFMPEG), "{}: this is not a video that can be decoded",
            file.string());
  }

  cv::Mat frame(Index index) override {
    while (std::ssize(stamps_) <= index && advance()) {
    }
    cv::Mat pixels;
    require(std::ssize(stamps_) == index + 1 && capture_->retrieve(pixels),
            "{}: cannot decode frame {} of the video", file_.string(), index);
    return pixels;
  }

  std::optional<Timeline> stated_timeline() const override {
    const double frames = capture_->get(cv::CAP_PROP_FRAME_COUNT), fps = capture_->get(cv::CAP_PROP_FPS);
    const bool sound = frames >= 1 && frames <= kMaxStatedFrames && std::isnormal(fps) && fps > 0;
    return sound ? std::optional(even_timeline(static_cast<Index>(frames), fps)) : std::nullopt;
  }

  Timeline timeline(double /*folder_fps*/) override {
    const double fps = capture_->get(cv::CAP_PROP_FPS);
    require(fps > 0 && std::isfinite(fps), "{}: the video states no frame rate", file_.string());
    while (advance()) {
    }

    // Containers round their stamps, so a steady rate is taken from the header. The frames that a decoder
    // holds back until the end come without stamps, and keep the pace of those before them.
    const Timeline steady = even_timeline(std::ssize(stamps_), fps);
    Timeline stamped = steady;
    bool varies = false;
    double pace = 1 / fps;
    for (std::size_t frame = 1; frame < stamps_.size(); ++frame) {
      const double previous = stamped.seconds[frame - 1], stamp = stamps_[frame] - stamps_[0];
      if (stamp > previous) {
        pace = stamp - previous;
        varies = varies || std::abs(stamp - steady.seconds[frame]) > 0.5 / fps;
      }
      stamped.seconds[frame] = previous + pace;
    }
    stamped.duration = stamped.seconds.back() + pace;
    return varies ? stamped : steady;
  }

 private:
  bool advance() {
    if (!capture_->grab()) return false;
    stamps_.push_back(capture_->get(cv::CAP_PROP_POS_MSEC) / 1000);
    return true;
  }

  fs::path file_;
  std::unique_ptr<cv::VideoCapture> capture_ = std::make_unique<cv::VideoCapture>();
  std::vector<double> stamps_;  // of the frames so far
};

}  // namespace

Timeline even_timeline(Index frames, double fps) {
  Timeline timeline{std::vector<double>(frames), static_cast<double>(frames) / fps};
  for (Index frame = 0; frame < frames; ++frame) timeline.seconds[frame] = static_cast<double>(frame) / fps;
  return timeline;
}

std::unique_ptr<FrameSource> FrameSource::open(const fs::path& source) {
  if (is_directory(source)) return std::make_unique<PictureFolder>(source);
  return std::make_unique<VideoFile>(source);
}

}  // namespace polyrope
