#include "video/decode_guard.h"

#include <algorithm>
#include <climits>

#include "base/require.h"
#include "polyrope/image.h"

namespace polyrope {

DecodeGuard::DecodeGuard(const VideoOptions& options, const VideoClip::Poll& poll)
    : poll_(poll),
      max_frame_pixels_(
          std::min<Index>(options.max_source_pixels.value_or(ReadImageOptions{}.max_pixels), INT_MAX)),
      max_decoded_pixels_(options.max_decoded_pixels) {}

void DecodeGuard::poll() {
  if (poll_ && std::this_thread::get_id() == caller_) {
    try {
      poll_();
    } catch (...) {
      cause_ = std::current_exception();
      abandon();
    }
  }
  if (abandoned_) throw Abandoned();
}

Index DecodeGuard::max_padded_pixels() const {
  return std::min<Index>(max_frame_pixels_ + (1 << 20), INT_MAX);
}

void DecodeGuard::check_frame(cv::Size size) const {
  require(Index{size.width} * size.height <= max_frame_pixels_,
          "its frames are {}x{}, past the limit of {} pixels", size.width, size.height, max_frame_pixels_);
}

void DecodeGuard::check_decoded(Index pixels) const {
  if (!max_decoded_pixels_) return;
  require(pixels <= *max_decoded_pixels_,
          "the frames to decode are past the limit of {} pixels together; give a shorter or smaller video",
          *max_decoded_pixels_);
}

}  // namespace polyrope
