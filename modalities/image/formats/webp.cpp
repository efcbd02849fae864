#include "image/formats/webp.h"

#include "image/formats/bytes.h"
#include "image/formats/formats.h"
#include "image/formats/metadata.h"
#include "polyrope/image.h"

namespace polyrope::image_formats {
namespace {

constexpr const char* kDamagedWebp = "the WebP image is damaged";

/// The bytes that the file's header counts.
WebPData webp_data(std::string_view file) {
  file = bytes_at(file, 0, 8 + number_at(file, 4, 4, std::endian::little));
  return {unsigned_data(file), file.size()};
}

std::string_view webp_chunk(const WebPDemuxer& container, const char* name) {
  WebPChunkIterator found;
  if (WebPDemuxGetChunk(&container, name, 1, &found) == 0) return {};
  return as_chars(found.chunk.bytes, found.chunk.size);
}

}  // namespace

bool starts_webp(std::string_view file) {
  return file.size() >= 12 && file.starts_with("RIFF") && file.substr(8, 4) == "WEBP";
}

WebpHeader read_webp_header(std::string_view file) {
  const WebPData data = webp_data(file);
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> container(WebPDemux(&data), WebPDemuxDelete);
  WebPIterator frame;
  require(container && WebPDemuxGetFrame(container.get(), 1, &frame) != 0, kDamagedWebp);
  // libwebp searches for each frame from the first, so the time grows with the square of their number.
  constexpr std::uint32_t kMaxFrames = 20'000;
  require(WebPDemuxGetI(container.get(), WEBP_FF_FRAME_COUNT) <= kMaxFrames,
          "the WebP file has more frames than the limit of {}", kMaxFrames);

  WebpHeader header{
      .canvas = cv::Size(WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_WIDTH),
                         WebPDemuxGetI(container.get(), WEBP_FF_CANVAS_HEIGHT)),
      .orientation = orientation_of(webp_chunk(*container, "EXIF"), webp_chunk(*container, "XMP "))};
  do {
    header.milliseconds.push_back(frame.duration);
  } while (WebPDemuxNextFrame(&frame) != 0);
  return header;
}

WebpDecoder::WebpDecoder(std::string_view file) {
  const WebPData data = webp_data(file);
  const WebPAnimDecoderOptions options{.color_mode = MODE_BGRA};
  decoder_.reset(WebPAnimDecoderNew(&data, &options));
  require(decoder_ != nullptr, kDamagedWebp);
}

cv::Mat WebpDecoder::next() {
  WebPAnimInfo info{};
  WebPAnimDecoderGetInfo(decoder_.get(), &info);
  std::uint8_t* pixels = nullptr;
  int milliseconds = 0;
  require(WebPAnimDecoderGetNext(decoder_.get(), &pixels, &milliseconds) != 0, kDamagedWebp);
  return {cv::Size(info.canvas_width, info.canvas_height), CV_8UC4, pixels};
}

Pages open_webp(std::string_view file) {
  const WebpHeader header = read_webp_header(file);
  require_still("WebP", std::ssize(header.milliseconds));
  // to_bgr() copies the canvas while its decoder lives.
  return {{header.canvas.width, header.canvas.height,
           [=] { return StoredImage{to_bgr(WebpDecoder(file).next()), header.orientation}; }}};
}

}  // namespace polyrope::image_formats
