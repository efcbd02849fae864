#include "video/display.h"

extern "C" {
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
}

#include <array>
#include <cmath>
#include <cstring>
#include <opencv2/imgproc.hpp>

#include "base/require.h"
#include "polyrope/image.h"

namespace polyrope {
namespace {

/// libswscale's vector code writes whole groups of pixels, past the end of a row.
constexpr int kRowAlignment = 64;

/// The one in the bitstream, else the container's, else the identity.
std::array<std::int32_t, 9> display_matrix(const AVStream& stream, const AVFrame& frame) {
  std::array<std::int32_t, 9> matrix{1, 0, 0, 0, 1, 0, 0, 0, 1};
  const AVFrameSideData* own = av_frame_get_side_data(&frame, AV_FRAME_DATA_DISPLAYMATRIX);
  const std::uint8_t* bytes =
      own != nullptr ? own->data : av_stream_get_side_data(&stream, AV_PKT_DATA_DISPLAYMATRIX, nullptr);
  if (bytes != nullptr) std::memcpy(matrix.data(), bytes, sizeof matrix);
  return matrix;
}

/// Applies the frame's colour matrix and range. Without tags, they are FFmpeg's defaults for the pixel
/// format.
void set_colour_space(SwsContext* scaler, const AVFrame& frame) {
  int *source_matrix = nullptr, *target_matrix = nullptr;
  int source_full = 0, target_full = 0, brightness = 0, contrast = 0, saturation = 0;
  sws_getColorspaceDetails(scaler, &source_matrix, &source_full, &target_matrix, &target_full, &brightness,
                           &contrast, &saturation);
  if (frame.color_range != AVCOL_RANGE_UNSPECIFIED) source_full = frame.color_range == AVCOL_RANGE_JPEG;
  sws_setColorspaceDetails(scaler, sws_getCoefficients(frame.colorspace), source_full, target_matrix,
                           target_full, brightness, contrast, saturation);
}

/// With the ffmpeg program's settings, so that the pixels are those of the images that it would write. That
/// takes RGB: libswscale rounds more coarsely on its way to BGR.
cv::Mat scaled_to_bgr(const AVFrame& frame, cv::Size size) {
  const libav::QuietLog quiet;
  const auto format = static_cast<AVPixelFormat>(frame.format);
  const bool alpha = (av_pix_fmt_desc_get(format)->flags & AV_PIX_FMT_FLAG_ALPHA) != 0;
  const std::unique_ptr<SwsContext, decltype(&sws_freeContext)> scaler(
      sws_getContext(frame.width, frame.height, format, size.width, size.height,
                     alpha ? AV_PIX_FMT_RGBA : AV_PIX_FMT_RGB24, SWS_BICUBIC, nullptr, nullptr, nullptr),
      sws_freeContext);
  require(scaler != nullptr, "cannot convert a frame of {}x{} in {} to {}x{} in RGB", frame.width,
          frame.height, av_get_pix_fmt_name(format), size.width, size.height);
  set_colour_space(scaler.get(), frame);

  const cv::Mat padded(size.height + 1, cv::alignSize(size.width, kRowAlignment), alpha ? CV_8UC4 : CV_8UC3);
  const std::array<std::uint8_t*, 4> planes{padded.data};
  const std::array<int, 4> strides{static_cast<int>(padded.step)};
  sws_scale(scaler.get(), frame.data, frame.linesize, 0, frame.height, planes.data(), strides.data());
  cv::Mat swapped;
  cv::cvtColor(padded({{}, size}), swapped, alpha ? cv::COLOR_RGBA2BGRA : cv::COLOR_RGB2BGR);
  return to_bgr(swapped);
}

}  // namespace

Display::Display(const AVStream& stream, const AVFrame& first) : stored_(first.width, first.height) {
  // It takes the pixel (x, y) to (m[0] x + m[3] y, m[1] x + m[4] y).
  const std::array<std::int32_t, 9> m = display_matrix(stream, first);
  transposed_ = std::fabs(m[1]) > std::fabs(m[0]);
  flipped_horizontally_ = m[transposed_ ? 3 : 0] < 0;
  flipped_vertically_ = m[transposed_ ? 1 : 4] < 0;
}

cv::Mat Display::operator()(const AVFrame& frame) const {
  cv::Mat pixels = scaled_to_bgr(frame, stored_);
  if (transposed_) pixels = cv::Mat(pixels.t());
  if (flipped_horizontally_) cv::flip(pixels, pixels, 1);
  if (flipped_vertically_) cv::flip(pixels, pixels, 0);
  return pixels;
}

}  // namespace polyrope
