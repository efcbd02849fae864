#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>

#include "image/formats/bytes.h"
#include "image/formats/formats.h"
#include "image/formats/pixels.h"

namespace polyrope::image_formats {
namespace {

/// One pass through a file, by skim() or by decode().
class GifReader {
 public:
  explicit GifReader(std::string_view file) : file_(file) {
    int error = 0;
    gif_ = DGifOpen(this, on_read, &error);
    if (gif_ == nullptr) fail_with(error);
  }
  GifReader(const GifReader&) = delete;
  GifReader& operator=(const GifReader&) = delete;
  ~GifReader() { DGifCloseFile(gif_, nullptr); }

  /// Counts the frames, and passes over their compressed pixels. `mended` becomes the file without the faults
  /// that browsers overlook and giflib does not: zeros between records, empty comments and a missing trailer.
  Index skim(std::string& mended) {
    mended = file_.substr(0, file_.size() - unread_.size());
    for (Index frames = 0;;) {
      while (unread_.starts_with('\0')) unread_.remove_prefix(1);
      const std::string_view rest = unread_;
      GifRecordType record = TERMINATE_RECORD_TYPE;
      if (!rest.empty() || frames == 0) check(DGifGetRecordType(gif_, &record));
      if (record == TERMINATE_RECORD_TYPE) {
        mended += ';';
        return frames;
      }
      int code = 0;
      GifByteType* block = nullptr;
      if (record == IMAGE_DESC_RECORD_TYPE) {
        ++frames;
        check(DGifGetImageHeader(gif_));
        check(DGifGetCode(gif_, &code, &block));
        while (block != nullptr) check(DGifGetCodeNext(gif_, &block));
      } else {
        check(DGifGetExtension(gif_, &code, &block));
        while (block != nullptr) check(DGifGetExtensionNext(gif_, &block));
        if (code != GRAPHICS_EXT_FUNC_CODE) continue;  // no other affects the pixels
      }
      mended += rest.substr(0, rest.size() - unread_.size());
    }
  }

  /// The size that the file states, grown if the frame reaches past it.
  cv::Size canvas() const {
    const GifImageDesc& frame = gif_->Image;
    return {std::max(gif_->SWidth, frame.Left + frame.Width),
            std::max(gif_->SHeight, frame.Top + frame.Height)};
  }

  /// The only frame as BGRA. What it leaves of the canvas is transparent, as in browsers.
  cv::Mat decode() {
    check(DGifSlurp(gif_));
    const GifImageDesc& frame = gif_->SavedImages[0].ImageDesc;
    const ColorMapObject* colours = frame.ColorMap != nullptr ? frame.ColorMap : gif_->SColorMap;
    require(colours != nullptr, "the GIF image has no palette");
    std::array<cv::Vec4b, 256> palette;
    palette.fill({0, 0, 0, 255});
    std::ranges::transform(
        std::span(colours->Colors, colours->ColorCount), palette.begin(),
        [](GifColorType colour) { return cv::Vec4b(colour.Blue, colour.Green, colour.Red, 255); });
    GraphicsControlBlock control{};
    DGifSavedExtensionToGCB(gif_, 0, &control);
    if (control.TransparentColor != NO_TRANSPARENT_COLOR) palette.at(control.TransparentColor)[3] = 0;

    cv::Mat4b pixels = cv::Mat4b::zeros(canvas());
    const cv::Mat indices(frame.Height, frame.Width, CV_8U, gif_->SavedImages[0].RasterBits);
    look_up(indices, cv::Mat(palette)).copyTo(pixels({frame.Left, frame.Top, frame.Width, frame.Height}));
    return pixels;
  }

 private:
  static int on_read(GifFileType* gif, GifByteType* out, int size) {
    std::string_view& unread = static_cast<GifReader*>(gif->UserData)->unread_;
    const std::size_t copied = unread.copy(reinterpret_cast<char*>(out), size);
    unread.remove_prefix(copied);
    return static_cast<int>(copied);
  }

  [[noreturn]] static void fail_with(int error) {
    require(error != D_GIF_ERR_READ_FAILED, kCutShort);
    const char* cause = GifErrorString(error);
    fail("cannot decode the GIF image: {}", cause != nullptr ? cause : "it is damaged");
  }

  void check(int status) const {
    if (status != GIF_OK) fail_with(gif_->Error);
  }

  std::string_view file_;
  std::string_view unread_ = file_;
  GifFileType* gif_ = nullptr;
};

}  // namespace

Pages open_gif(std::string_view file) {
  GifReader reader(file);
  std::string mended;
  const Index frames = reader.skim(mended);
  require(frames > 0, "the GIF file holds no image");
  require_still("GIF", frames);
  return {{reader.canvas().width, reader.canvas().height,
           [mended] { return StoredImage{GifReader(mended).decode()}; }}};
}

}  // namespace polyrope::image_formats
