#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "base/require.h"
#include "polyrope/layout.h"

namespace polyrope::layout {

/// No coordinate or side is larger, so that pixels fit an int.
inline constexpr double kMaxCoordinate = 1e9;

inline constexpr Box kEverywhere{-kMaxCoordinate, -kMaxCoordinate, kMaxCoordinate, kMaxCoordinate};
/// Its hull with any box is that box.
inline constexpr Box kNowhere{kMaxCoordinate, kMaxCoordinate, -kMaxCoordinate, -kMaxCoordinate};

/// The smallest box that holds both.
inline Box hull(const Box& a, const Box& b) {
  return {std::min(a.left, b.left), std::min(a.top, b.top), std::max(a.right, b.right),
          std::max(a.bottom, b.bottom)};
}

/// Throws past kMaxLayoutElements.
void require_few_elements(std::size_t count);

/// What a reader knows of a box before it is fitted to the screenshot.
enum class Fate { kShown, kHidden, kEmpty, kOffScreen };

/// What a file says about the size of its page.
enum class Extent {
  kStated,    ///< the screenshot has this shape
  kAtLeast,   ///< its windows reach this far, and the screen may be larger
  kFloating,  ///< the same for a dialog, whose shape says nothing of the screen's
  kUnstated,  ///< its boxes are pixels of the screenshot, and reach this far
};

/// A page as its file gives it. Every reader makes these, and fit() does the rest.
struct Draft {
  cv::Size2d size;
  Extent extent = Extent::kStated;
  /// From the file's coordinates to the page that `size` measures.
  Transform to_page;
  /// Whether the boxes ignore the image's EXIF orientation.
  bool stored_pixels = false;
  std::string warning;
  std::vector<LayoutElement> elements;
  std::vector<Fate> fates;
  std::vector<HitRegion> hit_regions;
  /// Whether what the regions cover is known to take no clicks. If not, this warning is given instead.
  bool covers_known = true;
  std::string warning_if_covered;

  /// Returns the element's index. Only an error calls `place`, for the element's place in the file.
  template <class Place>
  Index add(LayoutElement element, Fate fate, const Place& place) {
    element.depth = element.parent ? elements[*element.parent].depth + 1 : 0;
    if (element.depth >= kMaxLayoutDepth) fail_too_deep(place());
    require_few_elements(elements.size() + 1);
    elements.push_back(std::move(element));
    fates.push_back(fate);
    return std::ssize(elements) - 1;
  }

  void add_word(const Box& box, std::string_view text, std::string role = "word");
  /// Makes a hit region of each shown element's box, in this order.
  void stack_boxes(const std::vector<Index>& bottom_up);
  /// Adds to the warning.
  void warn(std::string_view doubt);
  /// Grows `size` to hold the box.
  void reach(const Box& box);

  [[noreturn]] static void fail_too_deep(const std::string& place);
};

std::vector<Draft> one_page(Draft draft);

/// Swaps width and height if the EXIF orientation does. Applied twice, it gives the size back.
cv::Size2d oriented(cv::Size2d size, int orientation);
/// Whether one is the other at another scale, give or take the rounding of a resize.
bool same_shape(cv::Size2d a, cv::Size2d b);

/// The screenshot that drafts are fitted to.
struct Screenshot {
  std::optional<cv::Size> size;
  /// The orientation that the caller asked for, and the one in the image file's EXIF data.
  std::optional<int> orientation;
  int exif_orientation = 1;

  /// `size`, before the orientation that was asked for.
  cv::Size2d file_size() const { return oriented(*size, orientation.value_or(1)); }
};

/// Maps the boxes to the screenshot, and drops and counts those that do not show.
Layout fit(Draft draft, const Screenshot& screenshot);

}  // namespace polyrope::layout
