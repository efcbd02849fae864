#include <algorithm>
#include <cstring>
#include <set>
#include <string>
#include <vector>

#include "base/letter_case.h"
#include "base/require.h"
#include "polyrope/image.h"
#include "video/frame_source.h"

namespace polyrope {
namespace {

std::vector<std::filesystem::path> images_in(const std::filesystem::path& folder) {
  const std::set<std::string> extensions{".avif", ".bmp", ".gif", ".heic", ".heif", ".jpeg", ".jpg",
                                         ".pgm",  ".png", ".ppm", ".tif",  ".tiff", ".webp"};
  std::vector<std::filesystem::path> files;
  std::error_code error;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder, error)) {
    const bool hidden = file.filename().string().starts_with('.');
    if (!hidden && extensions.contains(lower_case(file.extension().string()))) files.push_back(file);
  }
  require(!files.empty(), "{}: the folder has no images to use as frames", folder.string());
  std::ranges::sort(files, [](const std::filesystem::path& a, const std::filesystem::path& b) {
    return strverscmp(lower_case(a.filename().string()).c_str(), lower_case(b.filename().string()).c_str()) <
           0;
  });
  return files;
}

class FrameFolder : public FrameSource {
 public:
  FrameFolder(const std::filesystem::path& folder, double fps, const DecodeGuard& guard)
      : files_(images_in(folder)),
        timeline_(Timeline::constant_rate(std::ssize(files_), fps)),
        size_(read_image(files_[0], {.max_pixels = guard.max_frame_pixels()}).size()) {}

  const Timeline& timeline() const override { return timeline_; }
  cv::Size size() const override { return size_; }
  VideoDamage damage() const override { return {timeline_.duration, timeline_.duration}; }

  Index read(std::span<const Index> frames, const Resize& resize, const Visit& visit,
             DecodeGuard& guard) const override {
    guard.spend(std::ssize(frames), size_);
    for (const Index frame : frames) {
      guard.poll();
      const cv::Mat image = read_image(files_[frame], {.max_pixels = guard.max_frame_pixels()});
      require(image.size() == size_, "{}: frame {} is {}x{}, but the first is {}x{}", files_[frame].string(),
              frame, image.cols, image.rows, size_.width, size_.height);
      visit(resize(image));
    }
    return 0;
  }

 private:
  std::vector<std::filesystem::path> files_;
  Timeline timeline_;
  cv::Size size_;
};

}  // namespace

std::unique_ptr<FrameSource> open_frame_folder(const std::filesystem::path& folder, double fps,
                                               const DecodeGuard& guard) {
  return std::make_unique<FrameFolder>(folder, fps, guard);
}

}  // namespace polyrope
