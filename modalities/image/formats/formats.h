#pragma once

#include <functional>
#include <opencv2/core/mat.hpp>
#include <string_view>
#include <vector>

#include "polyrope/types.h"

// Each format's own library is called directly, and BMP and PNM need none. cv::imdecode() cannot tell an
// image's size or count its frames before it decodes, misreads several kinds of TIFF and BMP, and lets
// libjpeg and libpng print to stderr.

namespace polyrope::image_formats {

/// A decoded image, as the file stores it.
struct StoredImage {
  /// In any form that to_bgr() takes.
  cv::Mat pixels;
  /// The EXIF orientation, 1 to 8, that is left to apply.
  int orientation = 1;
};

/// An image in a file, known so far from its header alone. Check its size before decoding it.
struct Page {
  Index width = 0;
  Index height = 0;
  std::function<StoredImage()> decode;
};

/// The pages of a file, without its thumbnails and previews: at least one. They borrow the file's bytes.
using Pages = std::vector<Page>;

using Opener = Pages (*)(std::string_view file);

/// The function that opens a file which begins with `start`. Throws if the format is none of ours.
Opener opener_for(std::string_view start);
/// opener_for() reads no more than this.
inline constexpr Index kSignatureBytes = 256;

Pages open_bmp(std::string_view file);
Pages open_gif(std::string_view file);
Pages open_heif(std::string_view file);
Pages open_jpeg(std::string_view file);
Pages open_png(std::string_view file);
Pages open_pnm(std::string_view file);
Pages open_tiff(std::string_view file);
Pages open_webp(std::string_view file);

bool starts_pnm(std::string_view file);

/// Throws past the limit on pages.
void add_page(Pages& pages, Page page);

/// Throws if there are several frames, because an animation is a video.
void require_still(std::string_view format, Index frames);

}  // namespace polyrope::image_formats
