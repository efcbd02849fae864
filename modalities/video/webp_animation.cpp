#include <algorithm>
#include <functional>
#include <memory>

#include "base/mapped_file.h"
#include "base/naming_file.h"
#include "base/require.h"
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
  explicit WebpAnimation(const std::filesystem::path& file) : file_(file), mapped_(file) {
    const auto [width, height] = header_.canvas;
    const Index limit = ReadImageOptions{}.max_pixels;
    require(Index{width} * height <= limit, "its frames are {}x{}, past the limit of {} pixels", width,
            height, limit);
  }

  const Timeline& timeline() const override { return timeline_; }
  cv::Size size() const override {
    const auto [width, height] = header_.canvas;
    return header_.orientation > 4 ? cv::Size(height, width) : cv::Size(width, height);
  }
  VideoDamage damage() const override { return {timeline_.duration, timeline_.duration}; }

  /// Each frame is drawn over the one before, so all are decoded up to the last that is wanted.
  Index read(std::span<const Index> frames, const Resize& resize, const Visit& visit) const override {
    image_formats::WebpDecoder decoder(mapped_.text());
    cv::Mat canvas;
    Index decoded = 0;
    for (const Index frame : frames) {
      for (; decoded <= frame; ++decoded) canvas = naming_file(file_, [&] { return decoder.next(); });
      visit(resize(image_formats::upright(to_bgr(canvas), header_.orientation)));
    }
    return 0;
  }

 private:
  std::filesystem::path file_;
  MappedFile mapped_;
  image_formats::WebpHeader header_ = image_formats::read_webp_header(mapped_.text());
  Timeline timeline_ = timeline_of_durations(header_.milliseconds);
};

}  // namespace

std::unique_ptr<FrameSource> open_webp_animation(const std::filesystem::path& file) {
  return image_formats::starts_webp(MappedFile(file).text()) ? std::make_unique<WebpAnimation>(file)
                                                             : nullptr;
}

}  // namespace polyrope
