#pragma once

#include <cmath>
#include <opencv2/core/mat.hpp>
#include <optional>
#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace polyrope::cli {

// Lengths are in points, from the top left corner. Colours are as SVG spells them.
using Point = cv::Point2d;
using Area = cv::Rect2d;

inline constexpr const char* kInk = "#1a1a1a";
inline constexpr const char* kGrey = "#666666";
inline constexpr const char* kFaint = "#e4e4e4";
inline constexpr const char* kPaper = "#ffffff";
inline constexpr const char* kUnpainted = "none";
inline constexpr double kPointsPerInch = 72;
inline constexpr double kFontSize = 7;
inline constexpr double kLineHeight = 9.5;

struct Pen {
  std::string colour = kInk;
  double width = 0.5;
  std::string dashes;
};

enum class Symbol { kCircle, kSquare, kTriangle, kDiamond, kWedge, kCross, kPlus };

struct Marker {
  Symbol symbol = Symbol::kCircle;
  double radius = 1.6;
  bool hollow = false;
};

struct Lettering {
  enum Anchor { kStart, kMiddle, kEnd };

  Anchor anchor = kStart;
  std::string colour = kInk;
  double size = kFontSize;
  bool bold = false;
  bool upwards = false;
  /// Longer text loses its middle.
  double room = HUGE_VAL;
};

/// An estimate for DejaVu Sans. The fonts that a viewer may put in its place are narrower.
double text_width(std::string_view text, const Lettering& lettering = {});

struct PageOptions {
  double inches = 3.5;  ///< wide: a column of a paper
  double dpi = 300;
  /// In place of the figure's own.
  std::optional<std::string> title;
  /// For a figure that gets a caption elsewhere.
  bool without_heading = false;
};

enum class Compression { kLossy, kLossless };

/// An SVG drawing of a fixed width, which grows downwards. Any bytes may be given as text: they stay text,
/// with control characters spelled out.
class Canvas {
 public:
  explicit Canvas(const PageOptions& page);

  /// The next strip of the page, between the margins.
  Area take(double height);
  /// Takes as many lines as they need. The title also names the document. If it `tells_changes` to a model,
  /// it stays, as a note, under the user's own title.
  void heading(std::string_view title, std::string_view note = "", bool tells_changes = false);

  void line(const std::vector<Point>& points, const Pen& pen = {});
  void arrow(Point from, Point to, const Pen& pen = {});
  void box(const Area& area, const std::string& fill, const Pen& pen = {.colour = kUnpainted});
  /// Of markers that would print on top of each other, one is drawn.
  void markers(const std::vector<Point>& points, const Marker& marker, const std::string& colour);
  /// `at` is level with the middle of the letters.
  void text(Point at, std::string_view text, const Lettering& lettering = {});
  /// Stretches an 8-bit BGR image over the area. pixels_in() gives the size that is worth making.
  void image(const Area& area, const cv::Mat& bgr, Compression compression = Compression::kLossy);

  cv::Size2d size() const;
  cv::Size pixels_in(cv::Size2d points) const;
  std::string svg();

 private:
  void paragraph(std::string_view text, const Lettering& lettering);
  pugi::xml_node path(const std::string& outline, const std::string& fill, const Pen& pen);

  pugi::xml_document document_;
  pugi::xml_node root_;
  PageOptions page_;
  double bottom_;
};

}  // namespace polyrope::cli
