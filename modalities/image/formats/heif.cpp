#include <libheif/heif.h>

#include <algorithm>
#include <memory>
#include <opencv2/imgproc.hpp>
#include <string>

#include "image/formats/bytes.h"
#include "image/formats/formats.h"
#include "image/formats/heif_references.h"
#include "image/formats/heif_transforms.h"
#include "image/formats/pixels.h"

// HEIC and AVIF are both HEIF files. An EXIF orientation in them only repeats their own rotation and
// mirroring, so it is not applied.

namespace polyrope::image_formats {
namespace {

template <class T>
using HeifPointer = std::unique_ptr<T, void (*)(const T*)>;

void check_heif(const heif_error& error) {
  if (error.code == heif_error_Ok) return;
  const std::string_view cause = error.message;
  fail("cannot decode the HEIC or AVIF image: {}", cause.substr(0, cause.find('\n')));
}

/// One channel in 8 bits. Alpha may have another depth and size than the colours.
cv::Mat heif_plane(heif_image* image, heif_channel channel) {
  int stride = 0;
  std::uint8_t* data = heif_image_get_plane(image, channel, &stride);
  const int bits = heif_image_get_bits_per_pixel_range(image, channel);
  require(data != nullptr && 1 <= bits && bits <= 16,
          "the HEIC or AVIF image is damaged: a channel is missing");
  const cv::Mat stored(heif_image_get_height(image, channel), heif_image_get_width(image, channel),
                       bits > 8 ? CV_16U : CV_8U, data, stride);
  cv::Mat plane;
  stored.convertTo(plane, CV_8U, 255.0 / ((1 << bits) - 1));
  return plane;
}

class HeifFile {
 public:
  explicit HeifFile(std::string_view file) : bytes_(file), transforms_(bytes_) {
    check_heif(
        heif_context_read_from_memory_without_copy(context_.get(), bytes_.data(), bytes_.size(), nullptr));
  }

  /// Thumbnails, alpha planes, depth maps, gain maps and a grid's tiles are not among them.
  std::vector<heif_item_id> images() const {
    std::vector<heif_item_id> ids(heif_context_get_number_of_top_level_images(context_.get()));
    heif_context_get_list_of_top_level_image_IDs(context_.get(), ids.data(), static_cast<int>(ids.size()));
    std::erase_if(ids, [&](heif_item_id id) { return parts_.contains(id); });
    require(!ids.empty(), "the HEIC or AVIF file holds no image");
    return ids;
  }

  /// Before any crop or rotation.
  cv::Size stored_size(heif_item_id id) const {
    const auto image = handle(id);
    return {heif_image_handle_get_ispe_width(image.get()), heif_image_handle_get_ispe_height(image.get())};
  }

  cv::Mat decode(heif_item_id id) const {
    // A grid states its size a second time, which must not get round the limit on pixels.
    const cv::Size size = stored_size(id);
    heif_context_set_maximum_image_size_limit(context_.get(),
                                              cv::alignSize(std::max(size.width, size.height) + 1, 1024));

    const auto source = handle(id);
    heif_image* decoded = nullptr;
    check_heif(heif_decode_image(source.get(), &decoded, heif_colorspace_RGB, heif_chroma_444, nullptr));
    const HeifPointer<heif_image> owner(decoded, heif_image_release);
    std::vector planes{heif_plane(decoded, heif_channel_B), heif_plane(decoded, heif_channel_G),
                       heif_plane(decoded, heif_channel_R)};
    if (heif_image_has_channel(decoded, heif_channel_Alpha) != 0) {
      const cv::Size full = planes[0].size();
      cv::resize(heif_plane(decoded, heif_channel_Alpha), planes.emplace_back(), full);
    }

    cv::Mat pixels;
    cv::merge(planes, pixels);
    if (pixels.channels() == 4 && heif_image_handle_is_premultiplied_alpha(source.get()) != 0) {
      pixels = premultiplied_to_bgr(pixels);
    }
    return transforms_.apply(id, pixels);
  }

 private:
  HeifPointer<heif_image_handle> handle(heif_item_id id) const {
    heif_image_handle* opened = nullptr;
    check_heif(heif_context_get_image_handle(context_.get(), id, &opened));
    return {opened, heif_image_handle_release};
  }

  std::string bytes_;
  std::set<Index> parts_ = simplify_references(bytes_);
  HeifTransforms transforms_;
  std::unique_ptr<heif_context, decltype(&heif_context_free)> context_{heif_context_alloc(),
                                                                       heif_context_free};
};

}  // namespace

Pages open_heif(std::string_view file) {
  static const heif_error initialised = heif_init(nullptr);
  check_heif(initialised);
  // libheif would give a sequence's cover image, and pass over its frames.
  for (const char* brand : {"msf1", "avis"}) {
    require(heif_has_compatible_brand(unsigned_data(file), static_cast<int>(file.size()), brand) != 1,
            "this is an animated AVIF or HEIC, a sequence of frames: give it as a video, or save one frame "
            "as an image");
  }

  const auto heif = std::make_shared<const HeifFile>(file);
  Pages pages;
  for (const heif_item_id id : heif->images()) {
    const cv::Size size = heif->stored_size(id);
    add_page(pages, {size.width, size.height, [heif, id] { return StoredImage{heif->decode(id)}; }});
  }
  return pages;
}

}  // namespace polyrope::image_formats
