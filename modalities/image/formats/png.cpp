#include <png.h>

#include <charconv>
#include <span>
#include <string>

#include "image/formats/bytes.h"
#include "image/formats/error_trap.h"
#include "image/formats/formats.h"
#include "image/formats/metadata.h"

namespace polyrope::image_formats {
namespace {

/// ImageMagick keeps EXIF in a text chunk: an empty line, a name, a length, and lines of hexadecimal digits.
std::string raw_profile_bytes(std::string_view text) {
  for (int line = 0; line < 3; ++line) text.remove_prefix(text.find('\n') + 1);
  std::string bytes;
  for (std::size_t at = 0; at + 2 <= text.size();
       at = std::min(text.find_first_not_of('\n', at + 2), text.size())) {
    std::uint8_t byte = 0;
    std::from_chars(text.data() + at, text.data() + at + 2, byte, 16);
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

class PngReader {
 public:
  explicit PngReader(std::string_view file) : unread_(file) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  /// Grey, grey with alpha, BGR or BGRA, in 8 or 16 bits.
  cv::Mat decode() {
    if (info_ == nullptr) throw std::bad_alloc();
    cv::Mat pixels;
    trap_.run([&] {
      constexpr int kMaxTextChunks = 64;  // each may inflate to 8 MB
      png_set_chunk_cache_max(png_, kMaxTextChunks);
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // the caller has checked the size
#ifdef PNG_IGNORE_ADLER32
      png_set_option(png_, PNG_IGNORE_ADLER32, PNG_OPTION_ON);  // each chunk's CRC already covers its bytes
#endif
      png_set_read_fn(png_, this, on_read);
      png_read_info(png_, info_);
      png_set_expand(png_);  // palettes, fewer than 8 bits, and a transparent colour
      png_set_bgr(png_);
      if (std::endian::native == std::endian::little) png_set_swap(png_);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);

      const int depth = png_get_bit_depth(png_, info_) == 16 ? CV_16U : CV_8U;
      pixels.create(png_get_image_height(png_, info_), png_get_image_width(png_, info_),
                    CV_MAKETYPE(depth, png_get_channels(png_, info_)));
      for (int pass = 0; pass < passes; ++pass) {
        for (int row = 0; row < pixels.rows; ++row) png_read_row(png_, pixels.ptr(row), nullptr);
      }
      png_read_end(png_, info_);
    });
    return pixels;
  }

  /// The text under a keyword. Text may follow the pixels, so call decode() first.
  std::string_view text(std::string_view keyword) const {
    png_text* chunks = nullptr;
    const int count = png_get_text(png_, info_, &chunks, nullptr);
    for (const png_text& chunk : std::span(chunks, count)) {
      if (chunk.key == keyword) return chunk.text;
    }
    return {};
  }

 private:
  static void on_error(png_struct* png, const char* cause) {
    static_cast<ErrorTrap*>(png_get_error_ptr(png))->raise(cause);
  }

  /// libpng warns of chunks that it skips, such as a faulty colour profile. The pixels are whole.
  static void on_warning(png_struct* /*png*/, const char* /*cause*/) {}

  static void on_read(png_struct* png, png_byte* out, std::size_t size) {
    std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(png))->unread_;
    if (unread.copy(reinterpret_cast<char*>(out), size) < size) png_error(png, kCutShort);
    unread.remove_prefix(size);
  }

  std::string_view unread_;
  ErrorTrap trap_{"PNG"};
  png_struct* png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, &trap_, on_error, on_warning);
  png_info* info_ = png_create_info_struct(png_);
};

}  // namespace

Pages open_png(std::string_view file) {
  const auto number = [&](Index at) { return number_at(file, at, 4, std::endian::big); };
  // libpng knows nothing of APNG, so its frames are counted here. A chunk is a length, a name, a body and a
  // checksum.
  std::string_view exif;
  Index frames = 0;
  bool animated = false, before_pixels = true;
  for (Index at = 8; !bytes_at(file, at + 4, 8).starts_with("IEND"); at += 12 + number(at)) {
    const std::string_view name = bytes_at(file, at + 4, 4);
    if (name == "eXIf") exif = bytes_at(file, at + 8, number(at));
    if (name == "IDAT") before_pixels = false;
    if (name == "acTL" && before_pixels) animated = true;
    // fcTL opens a frame. Pixels before the first one are a further image, for viewers that do not animate.
    if (name == "fcTL" || (name == "IDAT" && frames == 0)) ++frames;
  }
  if (animated) require_still("PNG", frames);

  const auto decode = [file, exif]() -> StoredImage {
    PngReader reader(file);
    const cv::Mat pixels = reader.decode();
    const std::string profile = raw_profile_bytes(reader.text("Raw profile type exif"));
    return {pixels, orientation_of(exif.empty() ? profile : exif, reader.text("XML:com.adobe.xmp"))};
  };
  return {{number(16), number(20), decode}};
}

}  // namespace polyrope::image_formats
