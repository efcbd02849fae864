#include <algorithm>
#include <functional>
#include <memory>

#include "base/mapped_file.h"
#include "base/naming_file.h"
#include "image/formats/pixels.h"
#include "image/formats/webp.h"
#include "polyrope/image.h"
#include "video/frame_source.h"

namespace polyrope {
namespace {

/// Browsers show a frame that states 10 ms or less for 100 ms.
double shown_seconds(int milliseconds) { return (milliseconds <= 10 ? 100 : milliseconds) / 1000.0; }

Timeline timeline_of_durations(const std::vector<int>& milliseconds) {
  if (std::ranges::adjacent_find(milliseconds, std::not_equal_to()) == milliseconds.end()) {
    return Timeline::constant_rate(std::ssize(milliseconds), 1 / shown_seconds(milliseconds[0]));
  }
  Timeline timeline;
  for (const int stated : milliseconds) {
    timeline.seconds.push_back(timeline.duration);
    timeline.duration += shown_seconds(stated);
  }
  return timeline;
}

class WebpAnimation : public FrameSource {
 public:
  /// `owner` keeps `bytes` alive.
  WebpAnimation(std::filesystem::path name, std::string_view bytes, std::shared_ptr<const void> owner)
      : name_(std::move(name)), bytes_(bytes), owner_(std::move(owner)) {}

  const Timeline& timeline() const override { return timeline_; }
  cv::Size size() const override {
    const auto [width, height] = header_.canvas;
    return header_.orientation > 4 ? cv::Size(height, width) : cv::Size(width, height);
  }
  VideoDamage damage() const override { return {timeline_.duration, timeline_.duration}; }

  /// Each frame is drawn over the one before, so all are decoded up to the last that is wanted.
  Index read(std::span<const Index> frames, const Resize& resize, const Visit& visit,
             DecodeGuard& guard) const override {
    naming_file(name_, [&] { guard.spend(frames.back() + 1, size()); });
    image_formats::WebpDecoder decoder(bytes_);
    cv::Mat canvas;
    Index decoded = 0;
    for (const Index frame : frames) {
      for (; decoded <= frame; ++decoded) {
        guard.poll();
        canvas = naming_file(name_, [&] { return decoder.next(); });
      }
      visit(resize(image_formats::upright(to_bgr(canvas), header_.orientation)));
    }
    return 0;
  }

 private:
  std::filesystem::path name_;
  std::string_view bytes_;
  std::shared_ptr<const void> owner_;
  image_formats::WebpHeader header_ = image_formats::read_webp_header(bytes_);
  Timeline timeline_ = timeline_of_durations(header_.milliseconds);
};

}  // namespace

std::unique_ptr<FrameSource> open_webp_animation(const std::filesystem::path& file,
                                                 const std::shared_ptr<const std::string>& bytes,
                                                 const DecodeGuard& guard) {
  const auto mapped = bytes ? nullptr : std::make_shared<MappedFile>(file);
  const std::string_view text = bytes ? std::string_view(*bytes) : mapped->text();
  if (!image_formats::starts_webp(text)) return nullptr;
  auto animation =
      std::make_unique<WebpAnimation>(file, text, bytes ? std::shared_ptr<const void>(bytes) : mapped);
  guard.check_frame(animation->size());
  return animation;
}

}  // namespace polyrope
