#include <libheif/heif.h>

#include <memory>
#include <opencv2/imgproc.hpp>

#include "image/formats/bytes.h"
#include "image/formats/formats.h"
#include "image/formats/pixels.h"

// HEIC and AVIF are both HEIF files. libheif applies their crop, rotation and mirroring. An EXIF orientation in
// them only repeats those, and is not applied again.

namespace polyrope::image_formats {
namespace {

void check_heif(const heif_error& error) {
  require(error.code == heif_error_Ok, "cannot decode the HEIC or AVIF image: {}", error.message);
}

cv::Mat decode_heif(const heif_image_handle& handle) {
  const bool has_alpha = heif_image_handle_has_alpha_channel(&handle) != 0;
  const bool wide = heif_image_handle_get_luma_bits_per_pixel(&handle) > 8;
  const heif_chroma chroma = wide ? (has_alpha ? heif_chroma_interleaved_RRGGBBAA_LE : heif_chroma_interleaved_RRGGBB_LE)
                                  : (has_alpha ? heif_chroma_interleaved_RGBA : heif_chroma_interleaved_RGB);
  heif_image* decoded = nullptr;
  check_heif(heif_decode_image(&handle, &decoded, heif_colorspace_RGB, chroma, nullptr));
  const std::unique_ptr<heif_image, decltype(&heif_image_release)> image(decoded, heif_image_release);
  int stride = 0;
  std::uint8_t* data = heif_image_get_plane(decoded, heif_channel_interleaved, &stride);
  const cv::Mat plane(heif_image_get_height(decoded, heif_channel_interleaved), heif_image_get_width(decoded, heif_channel_interleaved),
    CV_MAKETYPE(wide ? CV_16U : CV_8U, has_alpha ? 4 : 3), data, stride);
  cv::Mat pixels;
  plane.convertTo(pixels, CV_8U, 255.0 / ((1 << heif_image_get_bits_per_pixel_range(decoded, heif_channel_interleaved)) - 1));
  cv::cvtColor(pixels, pixels, has_alpha ? cv::COLOR_RGBA2BGRA : cv::COLOR_RGB2BGR);
  return has_alpha && heif_image_handle_is_premultiplied_alpha(&handle) != 0 ? premultiplied_to_bgr(pixels) : pixels;
}

}  // namespace

Pages open_heif(std::string_view file) {
  static const heif_error kInitialised = heif_init(nullptr);
  check_heif(kInitialised);
  // libheif would give a sequence's cover image, and pass over its frames.
  for (const char* brand : {"msf1", "avis"}) {
    require(heif_has_compatible_brand(unsigned_data(file), static_cast<int>(file.size()), brand) != 1,
            "this is an animated AVIF or HEIC, a sequence of frames: give it as a video, or save one frame as an image");
  }

  const std::shared_ptr<heif_context> context(heif_context_alloc(), heif_context_free);
  check_heif(heif_context_read_from_memory_without_copy(context.get(), file.data(), file.size(), nullptr));
  // Thumbnails, alpha planes, depth maps, gain maps and a grid's tiles are not at the top level.
  std::vector<heif_item_id> ids(heif_context_get_number_of_top_level_images(context.get()));
  require(!ids.empty(), "the HEIC or AVIF file holds no image");
  heif_context_get_list_of_top_level_image_IDs(context.get(), ids.data(), static_cast<int>(ids.size()));

  Pages pages;
  for (const heif_item_id id : ids) {
    heif_image_handle* opened = nullptr;
    check_heif(heif_context_get_image_handle(context.get(), id, &opened));
    const std::shared_ptr<heif_image_handle> handle(opened, heif_image_handle_release);
    add_page(pages, {heif_image_handle_get_ispe_width(opened), heif_image_handle_get_ispe_height(opened),
                     [context, handle] { return StoredImage{decode_heif(*handle)}; }});
  }
  return pages;
}

}  // namespace polyrope::image_formats
