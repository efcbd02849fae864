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
  bool interactive = false;

  bool operator==(const LayoutElement&) const = default;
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

  /// The last element that holds the point. Unless a page restacks its elements, that is the one on top.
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

/// Reads uiautomator or Appium XML, a Chrome DOMSnapshot, OmniParser's JSON or lines, Tesseract's TSV, hOCR
/// or a JSON list of boxes, whatever the file's name ends in. Only OCR files have several pages.
std::vector<Layout> read_pages(const std::filesystem::path& file, const LayoutOptions& options = {});
/// The same for a file's bytes.
std::vector<Layout> parse_pages(std::string_view bytes, const LayoutOptions& options = {});
/// Reads a file of one page.
Layout read_layout(const std::filesystem::path& file, const LayoutOptions& options = {});

}  // namespace polyrope
