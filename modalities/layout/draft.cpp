#include "layout/draft.h"

#include <algorithm>
#include <cmath>

#include "layout/clicks.h"
#include "layout/text.h"

namespace polyrope::layout {
namespace {

int orientation_of(const Draft& draft, const Screenshot& screenshot) {
  if (screenshot.orientation || !draft.stored_pixels || !screenshot.size)
    return screenshot.orientation.value_or(1);
  // If the page has the upright image's shape and not the stored one's, the image was rotated before OCR.
  return same_shape(oriented(draft.size, screenshot.exif_orientation), *screenshot.size)
             ? screenshot.exif_orientation
             : 1;
}

/// The size of the whole screenshot in the page's units, before it is rotated upright.
cv::Size2d page_size(const Draft& draft, cv::Size2d screenshot) {
  if (draft.extent == Extent::kUnstated) return screenshot;
  if (draft.extent == Extent::kFloating) {
    require(draft.size.width <= screenshot.width && draft.size.height <= screenshot.height,
            "the dialog reaches to ({}, {}), outside the screenshot of {}x{}: give the screen's own size",
            draft.size.width, draft.size.height, screenshot.width, screenshot.height);
    return screenshot;
  }
  if (same_shape(draft.size, screenshot)) return draft.size;
  require(draft.extent == Extent::kAtLeast && draft.size.width <= screenshot.width &&
              draft.size.height <= screenshot.height,
          "the layout is {}x{}, but the screenshot's size is {}x{}, which is another shape", draft.size.width,
          draft.size.height, screenshot.width, screenshot.height);
  return screenshot;
}

Layout blank_page(const Draft& draft, const Screenshot& screenshot) {
  const int orientation = orientation_of(draft, screenshot);
  const cv::Size2d whole(std::ceil(draft.size.width), std::ceil(draft.size.height));
  require(screenshot.size || !whole.empty(), "the file gives no size: give the screenshot's size");
  require(std::max(whole.width, whole.height) <= kMaxCoordinate,
          "the page is {}x{}, past the limit of {} a side", whole.width, whole.height, kMaxCoordinate);
  const cv::Size2d page = screenshot.size ? page_size(draft, oriented(*screenshot.size, orientation)) : whole;
  const cv::Size size = screenshot.size.value_or(oriented(page, orientation));
  return {.size = size,
          .from_file = draft.to_page.then(Transform::upright(orientation, page))
                           .then(Transform::resize(oriented(page, orientation), size))};
}

void add_clicks(Draft& draft, const std::vector<std::optional<Index>>& kept_as, Layout& page) {
  page.hit_regions.reserve(draft.hit_regions.size());
  for (const HitRegion& region : draft.hit_regions) {
    const Box shown = page.from_file(region.box) & Box::of(page.size);
    if (region.box.empty() || shown.empty()) continue;
    page.hit_regions.push_back({shown, region.element ? kept_as[*region.element] : std::nullopt});
  }
  const std::vector<Index> covered = find_click_points(page);
  for (const Index i : covered) page.elements[i].interactive = !draft.covers_known;
  draft.warn(page.warning);
  if (!covered.empty()) draft.warn(draft.warning_if_covered);
}

}  // namespace

void require_few_elements(std::size_t count) {
  require(count <= kMaxLayoutElements, "its elements are past the limit of {}", kMaxLayoutElements);
}

void Draft::add_word(const Box& box, std::string_view text, std::string role) {
  elements.push_back({.box = box, .text = std::string(text), .role = std::move(role)});
  fates.push_back(trimmed(text).empty() ? Fate::kEmpty : Fate::kShown);
  if (extent == Extent::kUnstated) reach(box);
}

void Draft::stack_boxes(const std::vector<Index>& bottom_up) {
  for (const Index i : bottom_up) {
    if (fates[i] == Fate::kShown) hit_regions.push_back({elements[i].box, i});
  }
}

void Draft::warn(std::string_view doubt) {
  if (!warning.empty() && !doubt.empty()) warning += "; ";
  warning += doubt;
}

void Draft::reach(const Box& box) {
  size = {std::max(size.width, box.right), std::max(size.height, box.bottom)};
}

void Draft::fail_too_deep(const std::string& place) {
  fail("{}: the nesting is past the limit of {} levels", place, kMaxLayoutDepth);
}

std::vector<Draft> one_page(Draft draft) {
  std::vector<Draft> pages;
  pages.push_back(std::move(draft));
  return pages;
}

cv::Size2d oriented(cv::Size2d size, int orientation) {
  return Transform::upright(orientation, size)(Box::of(size)).size();
}

bool same_shape(cv::Size2d a, cv::Size2d b) {
  if (a.empty() || b.empty()) return false;
  const double longer = std::max(a.aspectRatio(), b.aspectRatio()),
               shorter = std::min(a.aspectRatio(), b.aspectRatio());
  const double one_pixel = 1 / std::min({a.width, a.height, b.width, b.height});
  return longer / shorter <= 1.002 + one_pixel;
}

Layout fit(Draft draft, const Screenshot& screenshot) {
  Layout page = blank_page(draft, screenshot);
  page.elements.reserve(draft.elements.size());
  // For each element of the draft: its index in the result or, if it was dropped, that of its nearest kept
  // ancestor.
  std::vector<std::optional<Index>> kept_as(draft.elements.size());
  for (std::size_t i = 0; i < draft.elements.size(); ++i) {
    LayoutElement& element = draft.elements[i];
    if (element.parent) element.parent = kept_as[*element.parent];
    kept_as[i] = element.parent;
    const Box shown = page.from_file(element.box) & Box::of(page.size);
    if (draft.fates[i] == Fate::kHidden) {
      ++page.dropped.hidden;
    } else if (draft.fates[i] == Fate::kEmpty || element.box.empty()) {
      ++page.dropped.empty;
    } else if (draft.fates[i] == Fate::kOffScreen || shown.empty()) {
      ++page.dropped.off_screen;
    } else {
      element.box = shown;
      element.text = std::string(trimmed(element.text));
      element.depth = element.parent ? page.elements[*element.parent].depth + 1 : 0;
      kept_as[i] = std::ssize(page.elements);
      page.elements.push_back(std::move(element));
    }
  }
  add_clicks(draft, kept_as, page);
  page.warning = std::move(draft.warning);
  return page;
}

}  // namespace polyrope::layout
