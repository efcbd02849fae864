#include "polyrope/layout.h"

#include "base/bounds.h"
#include "base/mapped_file.h"
#include "base/naming_file.h"
#include "image/header.h"
#include "layout/readers.h"
#include "polyrope/image.h"

namespace polyrope {
namespace layout {
namespace {

Screenshot screenshot_of(const LayoutOptions& options) {
  Screenshot screenshot{.size = options.size, .orientation = options.orientation};
  if (options.picture) {
    if (!options.size) screenshot.size = read_image(*options.picture).size();
    const MappedFile file(*options.picture);
    screenshot.exif_orientation =
        naming_file(*options.picture, [&] { return read_image_header(file.text()).orientation; });
  }
  if (screenshot.size) {
    require_within("size.width", screenshot.size->width, 1, kMaxCoordinate);
    require_within("size.height", screenshot.size->height, 1, kMaxCoordinate);
  }
  return screenshot;
}

std::vector<Draft> one_page(Draft draft) {
  std::vector<Draft> pages;
  pages.push_back(std::move(draft));
  return pages;
}

std::vector<Draft> read_json(std::string_view text, const Screenshot& screenshot) {
  const nlohmann::json json = parse_layout_json(text);
  Field document(json);
  if (document.is_object()) document = document["result"] | document;  // a whole DevTools message
  const bool snapshot = document.is_object() && document["documents"];
  return one_page(snapshot ? read_snapshot(document, screenshot) : read_box_list(document, screenshot));
}

std::vector<Draft> read_drafts(std::string_view text, const Screenshot& screenshot) {
  const std::string_view start = trimmed(text);
  require(!start.empty(), "the file is empty");
  if (start[0] == '[' || start[0] == '{') return read_json(text, screenshot);
  if (start.starts_with("icon ")) return read_json(lines_as_json(text), screenshot);
  if (start[0] != '<') return read_tesseract(text);
  const Xml xml(text);
  return xml.root().name() == std::string_view("hierarchy") ? one_page(read_android(xml)) : read_hocr(xml);
}

std::vector<Layout> pages_in(std::string_view bytes, const Screenshot& screenshot,
                             std::optional<Index> page) {
  require(std::ssize(bytes) <= kMaxLayoutBytes, "{} bytes are past the limit of {}", bytes.size(),
          kMaxLayoutBytes);
  std::vector<Draft> drafts = read_drafts(decoded(bytes), screenshot);
  if (page) {
    require_within("page", *page, 1, drafts.size());
    drafts = one_page(std::move(drafts[*page - 1]));
  }
  std::vector<Layout> pages;
  pages.reserve(drafts.size());
  for (Draft& draft : drafts) pages.push_back(fit(std::move(draft), screenshot));
  return pages;
}

}  // namespace
}  // namespace layout

std::vector<Layout> parse_pages(std::string_view bytes, const LayoutOptions& options) {
  return layout::pages_in(bytes, layout::screenshot_of(options), options.page);
}

std::vector<Layout> read_pages(const std::filesystem::path& file, const LayoutOptions& options) {
  const MappedFile mapped(file);
  const layout::Screenshot screenshot = layout::screenshot_of(options);
  return naming_file(file, [&] { return layout::pages_in(mapped.text(), screenshot, options.page); });
}

Layout read_layout(const std::filesystem::path& file, const LayoutOptions& options) {
  std::vector<Layout> pages = read_pages(file, options);
  require(pages.size() == 1, "{}: it has {} pages, but one is needed here", file.string(), pages.size());
  return std::move(pages[0]);
}

std::optional<Index> Layout::element_at(cv::Point2d point) const {
  for (Index i = std::ssize(elements) - 1; i >= 0; --i) {
    if (elements[i].box.contains(point)) return i;
  }
  return std::nullopt;
}

std::optional<Index> Layout::target_of(Index element) const {
  require_within("element", element, 0, std::ssize(elements) - 1);
  std::optional<Index> target = element;
  while (target && !elements[*target].interactive) target = elements[*target].parent;
  return target;
}

}  // namespace polyrope
