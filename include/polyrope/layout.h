#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "polyrope/transform.h"

namespace polyrope {

/// A file past any of these limits is refused.
inline constexpr Index kMaxLayoutBytes = Index{512} << 20;
inline constexpr Index kMaxLayoutElements = 2'000'000;
inline constexpr int kMaxLayoutDepth = 1000;

/// A widget, a line of a web page's text, or a word.
struct LayoutElement {
  /// The part that is on screen, in the screenshot's pixels.
  Box box;
  /// Trimmed UTF-8: what it says, or else its label.
  std::string text;
  /// The kind of element, as the file spells it: "Button", "a", "icon", "word".
  std::string role;
  /// The nearest ancestor that was kept. It comes earlier in the list.
  std::optional<Index> parent;
  int depth = 0;
  /// Whether it takes clicks. One that is disabled or wholly covered does not.
  bool interactive = false;
  /// What a driver finds it by: Chrome's backendNodeId, Android's resource-id or iOS's name. It may be empty.
  std::string id;
  /// Only for what can be checked.
  std::optional<bool> checked;
  bool focused = false;
  bool enabled = true;
  /// For an interactive element, a point at which a click lands on it or inside it. The centre of its box may
  /// be covered, or lie between the lines of a link that wraps.
  std::optional<cv::Point2d> click_point;

  bool operator==(const LayoutElement&) const = default;
};

/// A rectangle in which clicks land on an element, unless a later one covers it.
struct HitRegion {
  Box box;
  /// For what was dropped but still stops clicks, such as a transparent cover: its nearest kept ancestor.
  std::optional<Index> element;

  bool operator==(const HitRegion&) const = default;
};

/// How many of a file's boxes were left out, and why.
struct Dropped {
  Index hidden = 0;
  /// With no area, or a word with no text.
  Index empty = 0;
  Index off_screen = 0;

  bool operator==(const Dropped&) const = default;
};

/// One screen or page.
struct Layout {
  cv::Size size;
  /// In document order, or in reading order if the file has none.
  std::vector<LayoutElement> elements;
  Dropped dropped;
  /// From the file's coordinates to the screenshot's pixels.
  Transform from_file;
  /// What the reader could not tell from the file; usually empty.
  std::string warning;
  /// In paint order, from the bottom up. Empty if the format has no such order, as with OCR.
  std::vector<HitRegion> hit_regions;

  /// The element on which a click at the point lands. Without hit regions, the last one whose box holds it.
  std::optional<Index> element_at(cv::Point2d point) const;
  /// What takes a click on an element: itself, or its nearest interactive ancestor.
  std::optional<Index> target_of(Index element) const;
};

struct LayoutOptions {
  /// The size of the upright screenshot. Default: the size of `picture`, or else the one in the layout file.
  std::optional<cv::Size> size;
  /// The screenshot's file.
  std::optional<std::filesystem::path> picture;
  /// The EXIF orientation that makes the file's boxes upright. Default: that of `picture` for an OCR file,
  /// since Tesseract reads pixels as they are stored, and otherwise 1.
  std::optional<int> orientation;
  /// Reads only this page, counted from 1.
  std::optional<Index> page;
};

/// Reads an Android or iOS tree, a Chrome DOMSnapshot with or without its accessibility tree, OmniParser's
/// output, Tesseract's TSV, hOCR, ALTO, PaddleOCR's results, pdftotext's boxes or a JSON list of boxes,
/// whatever the file's name ends in. A document may have several pages, and Android has one for each display.
std::vector<Layout> read_pages(const std::filesystem::path& file, const LayoutOptions& options = {});
/// The same for a file's bytes.
std::vector<Layout> parse_pages(std::string_view bytes, const LayoutOptions& options = {});
/// Reads a file of one page.
Layout read_layout(const std::filesystem::path& file, const LayoutOptions& options = {});

}  // namespace polyrope
