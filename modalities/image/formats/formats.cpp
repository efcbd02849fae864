#include "image/formats/formats.h"

#include <algorithm>
#include <array>

#include "base/require.h"
#include "image/formats/webp.h"

namespace polyrope::image_formats {
namespace {

using namespace std::string_view_literals;

/// A video in MP4 or QuickTime begins with a list of brands too, but has none of these.
bool has_heif_brand(std::string_view start) {
  constexpr std::array kBrands{"mif1", "msf1", "heic", "heix", "avif", "avis"};
  return std::ranges::any_of(kBrands, [&](const char* brand) { return start.contains(brand); });
}

}  // namespace

Opener opener_for(std::string_view start) {
  require(!start.empty(), "the file is empty");
  start = start.substr(0, kSignatureBytes);
  const auto has = [&](std::string_view mark, std::size_t at = 0) {
    return at < start.size() && start.substr(at).starts_with(mark);
  };
  if (has("\xFF\xD8\xFF")) return open_jpeg;
  if (has("\x89PNG\r\n\x1A\n")) return open_png;
  if (starts_webp(start)) return open_webp;
  if (has("GIF87a") || has("GIF89a")) return open_gif;
  if (has("ftyp", 4) && has_heif_brand(start)) return open_heif;
  if (has("II*\0"sv) || has("MM\0*"sv) || has("II+\0"sv) || has("MM\0+"sv)) return open_tiff;  // + is BigTIFF
  if (has("BM")) return open_bmp;
  if (starts_pnm(start)) return open_pnm;
  fail("this is not a JPEG, PNG, WebP, GIF, HEIC, AVIF, TIFF, BMP or PNM image");
}

void add_page(Pages& pages, Page page) {
  constexpr Index kMaxPages = 10'000;
  require(std::ssize(pages) < kMaxPages, "the file has more pages than the limit of {}", kMaxPages);
  pages.push_back(std::move(page));
}

void require_still(std::string_view format, Index frames) {
  require(frames <= 1,
          "this is an animated {} of {} frames: give it as a video, or save one frame as an image", format,
          frames);
}

}  // namespace polyrope::image_formats
