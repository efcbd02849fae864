#pragma once

#include <webp/demux.h>

#include <memory>
#include <opencv2/core/mat.hpp>
#include <string_view>
#include <vector>

namespace polyrope::image_formats {

bool starts_webp(std::string_view file);

/// What a WebP file, still or animated, says of itself without being decoded.
struct WebpHeader {
  cv::Size canvas;
  /// As in EXIF, 1 to 8.
  int orientation = 1;
  /// How long each frame lasts. There is at least one.
  std::vector<int> milliseconds;
};

WebpHeader read_webp_header(std::string_view file);

/// Decodes a file's frames in turn, each drawn over the one before. It borrows the file's bytes.
class WebpDecoder {
 public:
  explicit WebpDecoder(std::string_view file);

  /// The whole canvas as BGRA, valid until the next call.
  cv::Mat next();

 private:
  std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder_{nullptr, WebPAnimDecoderDelete};
};

}  // namespace polyrope::image_formats
