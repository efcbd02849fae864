#include <cstdio>  // jpeglib.h uses FILE and size_t without including them
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include <algorithm>
#include <array>
#include <memory>
#include <opencv2/core.hpp>

#include "image/formats/bytes.h"
#include "image/formats/error_trap.h"
#include "image/formats/formats.h"
#include "image/formats/metadata.h"
#include "image/formats/pixels.h"

namespace polyrope::image_formats {
namespace {

using namespace std::string_view_literals;

[[noreturn]] void on_jpeg_error(j_common_ptr jpeg) {
  std::array<char, JMSG_LENGTH_MAX> cause{};
  jpeg->err->format_message(jpeg, cause.data());
  static_cast<ErrorTrap*>(jpeg->client_data)
      ->raise(jpeg->err->msg_code == JWRN_JPEG_EOF ? kCutShort : cause.data());
}

/// After these warnings libjpeg would make up pixels, so they are errors. The others are harmless.
void on_jpeg_warning(j_common_ptr jpeg, int /*level*/) {
  constexpr std::array kLostData{JWRN_JPEG_EOF, JWRN_HIT_MARKER, JWRN_HUFF_BAD_CODE, JWRN_MUST_RESYNC};
  if (std::ranges::contains(kLostData, jpeg->err->msg_code)) on_jpeg_error(jpeg);
}

class JpegReader {
 public:
  JpegReader() {
    jpeg_.err = jpeg_std_error(&errors_);
    errors_.error_exit = on_jpeg_error;
    errors_.emit_message = on_jpeg_warning;
    jpeg_.client_data = &trap_;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  cv::Size read_header(std::string_view file) {
    constexpr unsigned kWholeSegment = 0xFFFF;
    trap_.run([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_mem_src(&jpeg_, unsigned_data(file), file.size());
      for (const int marker : {JPEG_APP0 + 1, JPEG_APP0 + 2})
        jpeg_save_markers(&jpeg_, marker, kWholeSegment);
      jpeg_read_header(&jpeg_, TRUE);
    });
    return cv::Size(jpeg_.image_width, jpeg_.image_height);
  }

  /// What follows `prefix` in the first APP1 or APP2 segment that begins with it.
  std::string_view segment(std::string_view prefix) const {
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view body = as_chars(marker->data, marker->data_length);
      if (body.starts_with(prefix)) return body.substr(prefix.size());
    }
    return {};
  }

  StoredImage decode() {
    const bool is_cmyk = jpeg_.num_components == 4;
    jpeg_.out_color_space = is_cmyk ? JCS_CMYK : JCS_EXT_BGR;
    cv::Mat pixels(jpeg_.image_height, jpeg_.image_width, is_cmyk ? CV_8UC4 : CV_8UC3);
    trap_.run([&] {
      jpeg_start_decompress(&jpeg_);
      while (jpeg_.output_scanline < jpeg_.output_height) {
        JSAMPROW row = pixels.ptr(jpeg_.output_scanline);
        jpeg_read_scanlines(&jpeg_, &row, 1);
      }
    });
    if (is_cmyk) {
      std::vector<cv::Mat> planes;
      cv::split(pixels, planes);
      pixels = inverted_cmyk_to_bgr(planes);  // Photoshop inverts the inks, and other writers follow it
    }
    return {pixels, orientation_of(segment(kExifPrefix), segment("http://ns.adobe.com/xap/1.0/\0"sv))};
  }

 private:
  ErrorTrap trap_{"JPEG"};
  jpeg_error_mgr errors_{};
  jpeg_decompress_struct jpeg_{};
};

/// A Multi-Picture Format index lists the further JPEGs that follow the first. From a phone they are
/// previews, depth maps and gain maps. Only a stereo pair or a panorama marks its first image as one frame of
/// several.
void require_one_view(std::string_view index) {
  constexpr Index kCountTag = 0xB001, kEntriesTag = 0xB002;
  constexpr Index kMultiFrameClass = 2;
  const Index frames = exif_tag(index, kCountTag).value_or(1);
  const Index first_class = exif_tag(index, kEntriesTag).value_or(0) >> 16 & 0xFF;
  require(frames <= 1 || first_class != kMultiFrameClass,
          "this is an MPO file of {} frames, such as a stereo pair: save each one as an image", frames);
}

}  // namespace

Pages open_jpeg(std::string_view file) {
  const auto reader = std::make_shared<JpegReader>();
  const cv::Size size = reader->read_header(file);
  require_one_view(reader->segment("MPF\0"sv));
  return {{size.width, size.height, [reader] { return reader->decode(); }}};
}

}  // namespace polyrope::image_formats
