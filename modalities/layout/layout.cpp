#include "polyrope/layout.h"

#include <algorithm>

#include "base/bounds.h"
#include "base/mapped_file.h"
#include "base/naming_file.h"
#include "image/read.h"
#include "layout/readers.h"

namespace polyrope {
namespace layout {
namespace {

Screenshot screenshot_of(const LayoutOptions& options) {
  Screenshot screenshot{.size = options.size, .orientation = options.orientation};
  if (options.picture && !options.size) {
    const UprightImage image = read_scan(*options.picture, options.page);
    screenshot.size = image.bgr.size();
    screenshot.exif_orientation = image.orientation;
  }
  if (screenshot.size) {
    require_within("size.width", screenshot.size->width, 1, kMaxCoordinate);
    require_within("size.height", screenshot.size->height, 1, kMaxCoordinate);
  }
  return screenshot;
}

/// With the size given, the image is read only if its orientation matters, which is for OCR files.
void add_exif_orientation(Screenshot& screenshot, const std::vector<Draft>& drafts,
                          const LayoutOptions& options) {
  if (!options.picture || !options.size || options.orientation) return;
  if (std::ranges::none_of(drafts, &Draft::stored_pixels)) return;
  std::error_code unreadable;
  require(!std::filesystem::is_fifo(*options.picture, unreadable),
          "an OCR file needs its image's orientation, but {} is a pipe that has been read: save the image as "
          "a file",
          options.picture->string());
  screenshot.exif_orientation = read_scan(*options.picture, options.page).orientation;
}

std::vector<Layout> pages_in(std::string_view bytes, Screenshot screenshot, const LayoutOptions& options) {
  const std::optional<Index> page = options.page;
  require(std::ssize(bytes) <= kMaxLayoutBytes, "{} bytes are past the limit of {}", bytes.size(),
          kMaxLayoutBytes);
  std::vector<Draft> drafts = read_drafts(decoded(bytes), screenshot);
  if (page) {
    require_within("page", *page, 1, drafts.size());
    drafts = one_page(std::move(drafts[*page - 1]));
  }
  add_exif_orientation(screenshot, drafts, options);
  std::vector<Layout> pages;
  pages.reserve(drafts.size());
  for (Draft& draft : drafts) pages.push_back(fit(std::move(draft), screenshot));
  return pages;
}

}  // namespace
}  // namespace layout

std::vector<Layout> parse_pages(std::string_view bytes, const LayoutOptions& options) {
  return layout::pages_in(bytes, layout::screenshot_of(options), options);
}

std::vector<Layout> read_pages(const std::filesystem::path& file, const LayoutOptions& options) {
  const MappedFile mapped(file);
  const layout::Screenshot screenshot = layout::screenshot_of(options);
  return naming_file(file, [&] { return layout::pages_in(mapped.text(), screenshot, options); });
}

Layout read_layout(const std::filesystem::path& file, const LayoutOptions& options) {
  std::vector<Layout> pages = read_pages(file, options);
  require(pages.size() == 1, "{}: it has {} pages, but one is needed here", file.string(), pages.size());
  return std::move(pages[0]);
}

}  // namespace polyrope
