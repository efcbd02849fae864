#include <limits>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "base/mapped_file.h"
#include "base/naming_file.h"
#include "base/require.h"
#include "image/header.h"
#include "polyrope/image.h"

namespace polyrope {
namespace {

void require_pixels(Index width, Index height, Index limit) {
  require(height == 0 || width <= limit / height, "the image is {}x{}, past the limit of {} pixels", width,
          height, limit);
}

float white_in(const cv::Mat& image) {
  return image.depth() == CV_8U ? 255 : image.depth() == CV_16U ? 65535 : 1;
}

/// Onto white, a premultiplied colour only gains what its alpha leaves uncovered.
cv::Mat premultiplied_onto_white(const cv::Mat& bgra) {
  const float white = white_in(bgra);
  const cv::Matx<float, 3, 5> mix{1, 0, 0, -1, white,  //
                                  0, 1, 0, -1, white,  //
                                  0, 0, 1, -1, white};
  cv::Mat bgr;
  cv::transform(bgra, bgr, mix);
  return bgr;
}

/// Orientations 5 to 8 are 1 to 4 after a transposition.
cv::Mat upright(cv::Mat image, int orientation) {
  constexpr int kLeftRight = 1, kBoth = -1, kTopBottom = 0;
  constexpr int kFlips[] = {kLeftRight, kBoth, kTopBottom};
  if (orientation > 4) image = image.t();
  if (const int flip = (orientation - 1) % 4; flip > 0) cv::flip(image, image, kFlips[flip - 1]);
  return image;
}

cv::Mat decode_image(std::span<const std::byte> file, Index max_pixels) {
  constexpr int kMaxBytes = std::numeric_limits<int>::max();
  require(file.size() <= kMaxBytes, "the file has {} bytes, past the limit of {}", file.size(), kMaxBytes);
  const ImageHeader header = read_image_header({reinterpret_cast<const char*>(file.data()), file.size()});
  require_pixels(header.width, header.height, max_pixels);

  cv::Mat image = cv::imdecode({reinterpret_cast<const uchar*>(file.data()), static_cast<int>(file.size())},
                               cv::IMREAD_UNCHANGED);
  require(!image.empty(), "the image is damaged, or of a kind that OpenCV does not decode");
  require_pixels(image.cols, image.rows, max_pixels);
  if (header.white) image.convertTo(image, CV_8U, 255.0 / *header.white);
  if (header.padded && image.channels() == 4) cv::cvtColor(image, image, cv::COLOR_BGRA2BGR);
  if (header.premultiplied && image.channels() == 4) image = premultiplied_onto_white(image);
  if (header.transparent_grey && image.channels() == 1)
    image.setTo(white_in(image), image == *header.transparent_grey);
  return upright(to_bgr(image), header.orientation);
}

}  // namespace

cv::Mat read_image(const std::filesystem::path& file, const ReadImageOptions& options) {
  const MappedFile mapped(file);
  try {
    return naming_file(file, [&] { return decode_image(mapped.bytes(), options.max_pixels); });
  } catch (const cv::Exception& error) {
    fail("{}: OpenCV cannot decode the image: {}", file.string(), error.err);
  }
}

}  // namespace polyrope
