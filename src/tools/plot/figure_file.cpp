#include "tools/plot/figure_file.h"

#include <cairo-pdf.h>
#include <librsvg/rsvg.h>

#include "base/require.h"
#include "polyrope/atomic_file.h"
#include "tools/plot/owned.h"

namespace polyrope::cli {
namespace {

using Surface = Owned<cairo_surface_t, cairo_surface_destroy>;

constexpr int kMaxPngSide = 32767;  // cairo's

/// A failure stays in the stream's state, where write_atomically() finds it.
cairo_status_t to_stream(void* stream, const unsigned char* bytes, unsigned int size) {
  static_cast<std::ostream*>(stream)->write(reinterpret_cast<const char*>(bytes), size);
  return CAIRO_STATUS_SUCCESS;
}

void check_cairo(cairo_status_t status) {
  if (status != CAIRO_STATUS_SUCCESS) throw std::runtime_error(cairo_status_to_string(status));
}

void render(const std::string& svg, const Surface& surface, cv::Size2d size) {
  const Owned<GInputStream, g_object_unref> text(
      g_memory_input_stream_new_from_data(svg.data(), std::ssize(svg), nullptr));
  // An embedded image may pass the XML parser's limit of 10 MB.
  const Owned<RsvgHandle, g_object_unref> drawing(checked([&](GError** error) {
    return rsvg_handle_new_from_stream_sync(text.get(), nullptr, RSVG_HANDLE_FLAG_UNLIMITED, nullptr, error);
  }));
  const Owned<cairo_t, cairo_destroy> painter(cairo_create(surface.get()));
  check_cairo(cairo_status(painter.get()));
  cairo_set_source_rgb(painter.get(), 1, 1, 1);
  cairo_paint(painter.get());
  const RsvgRectangle page{0, 0, size.width, size.height};
  checked([&](GError** error) {
    return rsvg_handle_render_document(drawing.get(), painter.get(), &page, error);
  });
}

void write_pdf(Canvas& canvas, std::ostream& out) {
  const cv::Size2d size = canvas.size();
  const Surface surface(cairo_pdf_surface_create_for_stream(to_stream, &out, size.width, size.height));
  render(canvas.svg(), surface, size);
  cairo_surface_finish(surface.get());
  check_cairo(cairo_surface_status(surface.get()));
}

void write_png(Canvas& canvas, std::ostream& out) {
  const cv::Size size = canvas.pixels_in(canvas.size());
  require(std::max(size.width, size.height) <= kMaxPngSide,
          "the figure would be {}x{} pixels, past the limit of {} a side: lower --dpi", size.width,
          size.height, kMaxPngSide);
  const Surface surface(cairo_image_surface_create(CAIRO_FORMAT_RGB24, size.width, size.height));
  render(canvas.svg(), surface, size);
  check_cairo(cairo_surface_write_to_png_stream(surface.get(), to_stream, &out));
}

}  // namespace

FigureFile::FigureFile(std::filesystem::path file)
    : file_(std::move(file)),
      extension_(Owned<gchar, g_free>(g_ascii_strdown(file_.extension().c_str(), -1)).get()) {
  require(extension_ == ".svg" || extension_ == ".pdf" || extension_ == ".png",
          "{}: a figure's name must end in .svg, .pdf or .png", file_.string());
  require(!file_.has_parent_path() || std::filesystem::is_directory(file_.parent_path()),
          "{}: there is no such folder to write to", file_.string());
}

void FigureFile::write(Canvas& canvas) const {
  write_atomically(file_, [&](std::ostream& out) {
    if (extension_ == ".svg") {
      out << canvas.svg();
    } else {
      (extension_ == ".pdf" ? write_pdf : write_png)(canvas, out);
    }
  });
}

}  // namespace polyrope::cli
