#include <webp/demux.h>

#include <memory>

#include "image/formats/bytes.h"
#include "image/formats/formats.h"
#include "image/formats/metadata.h"

namespace polyrope::image_formats {
namespace {

std::string_view webp_chunk(const WebPDemuxer& container, const char* name) {
  WebPChunkIterator found;
  if (WebPDemuxGetChunk(&container, name, 1, &found) == 0) return {};
  return as_chars(found.chunk.bytes, found.chunk.size);
}

/// The animation decoder takes still images too, and puts a lone frame in its place on the canvas.
cv::Mat decode_webp(const WebPData& data, cv::Size canvas) {
  const WebPAnimDecoderOptions options{.color_mode = MODE_BGRA};
  const std::unique_ptr<WebPAnimDecoder, decltype(&WebPAnimDecoderDelete)> decoder(
      WebPAnimDecoderNew(&data, &options), WebPAnimDecoderDelete);
  std::uint8_t* pixels = nullptr;
  int milliseconds = 0;
  require(decoder && WebPAnimDecoderGetNext(decoder.get(), &pixels, &milliseconds) != 0,
          "the WebP image is damaged");
  return cv::Mat(canvas, CV_8UC4, pixels).clone();
}

}  // namespace

Pages open_webp(std::string_view file) {
  file = bytes_at(file, 0, 8 + number_at(file, 4, 4, std::endian::little));
  const WebPData data{unsigned_data(file), file.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> container(WebPDemux(&data), WebPDemuxDelete);
  require(container != nullptr, "the WebP image is damaged");
  require_still("WebP", WebPDemuxGetI(container.get(), WEBP_FF_FRAME_COUNT));

  const cv::Size canvas(WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_WIDTH),
                        WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_HEIGHT));
  const int orientation = orientation_of(webp_chunk(*container, "EXIF"), webp_chunk(*container, "XMP "));
  return {{canvas.width, canvas.height, [=] { return StoredImage{decode_webp(data, canvas), orientation}; }}};
}

}  // namespace polyrope::image_formats
