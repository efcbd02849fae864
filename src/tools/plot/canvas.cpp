#include "tools/plot/canvas.h"

#include <gdk-pixbuf/gdk-pixbuf.h>

#include <numbers>
#include <opencv2/imgproc.hpp>
#include <set>
#include <sstream>

#include "tools/common/terminal.h"
#include "tools/plot/owned.h"

namespace polyrope::cli {
namespace {

constexpr double kMargin = 4;

/// Any bytes as characters that XML allows.
std::u32string characters_of(std::string_view bytes) {
  const Owned<gchar, g_free> valid(g_utf8_make_valid(printable(bytes).c_str(), -1));
  std::u32string characters;
  for (const gchar* at = valid.get(); *at != '\0'; at = g_utf8_next_char(at)) {
    const char32_t character = g_utf8_get_char(at);
    characters += character == 0xFFFE || character == 0xFFFF ? U'\uFFFD' : character;
  }
  return characters;
}

std::string utf8_of(const std::u32string& characters) {
  const auto* codes = reinterpret_cast<const gunichar*>(characters.c_str());
  return Owned<gchar, g_free>(g_ucs4_to_utf8(codes, -1, nullptr, nullptr, nullptr)).get();
}

double width_of(std::u32string_view characters, const Lettering& lettering) {
  constexpr std::u32string_view kNarrow = U" !'(),-./:;I[]fijlrt|·", kWide = U"%+<=>@MWmw−×…";
  double ems = 0;
  for (const char32_t each : characters) {
    if (g_unichar_iszerowidth(each) != 0) continue;
    if (g_unichar_iswide(each) != 0 || kWide.contains(each)) {
      ems += 0.98;
    } else if (kNarrow.contains(each)) {
      ems += 0.35;
    } else {
      ems += g_unichar_isupper(each) != 0 ? 0.72 : 0.62;
    }
  }
  return ems * lettering.size * (lettering.bold ? 1.13 : 1);
}

/// Both ends stay, since a file's name is told by its end.
std::u32string fitted(const std::u32string& characters, const Lettering& lettering) {
  constexpr std::size_t kMaxCharacters = 400;
  std::u32string shown = characters;
  for (std::size_t half = std::min(characters.size(), kMaxCharacters) / 2;
       half > 0 && (shown.size() > kMaxCharacters || width_of(shown, lettering) > lettering.room); --half) {
    shown = characters.substr(0, half - 1) + U'…' + characters.substr(characters.size() - half);
  }
  return shown;
}

std::string short_number(double value) { return fmt::format("{}", std::round(100 * value) / 100); }

void set_numbers(pugi::xml_node node, std::initializer_list<std::pair<const char*, double>> attributes) {
  for (const auto& [name, value] : attributes) node.append_attribute(name) = short_number(value).c_str();
}

std::string through(const std::vector<Point>& points) {
  std::string outline;
  for (const Point& point : points) {
    outline +=
        fmt::format("{}{} {}", outline.empty() ? 'M' : 'L', short_number(point.x), short_number(point.y));
  }
  return outline;
}

std::string marker_outline(Point centre, const Marker& marker) {
  // Corners lie further out than a circle's edge, so that all shapes weigh about the same.
  const auto corners = [&](int count, double start, double reach) {
    std::vector<Point> points;
    for (int corner = 0; corner < count; ++corner) {
      const double angle = 2 * std::numbers::pi * (start + 1.0 * corner / count);
      points.push_back(centre + reach * marker.radius * Point(std::sin(angle), -std::cos(angle)));
    }
    return points;
  };
  const auto crossing = [](const std::vector<Point>& ends) {
    return through({ends[0], ends[2]}) + through({ends[1], ends[3]});
  };
  switch (marker.symbol) {
    case Symbol::kSquare:
      return through(corners(4, 0.125, 1.25)) + 'Z';
    case Symbol::kTriangle:
      return through(corners(3, 0, 1.35)) + 'Z';
    case Symbol::kDiamond:
      return through(corners(4, 0, 1.25)) + 'Z';
    case Symbol::kWedge:
      return through(corners(3, 0.5, 1.35)) + 'Z';
    case Symbol::kCross:
      return crossing(corners(4, 0.125, 1.25));
    case Symbol::kPlus:
      return crossing(corners(4, 0, 1.25));
    default:
      return through(corners(1, 0, 1)) + fmt::format("a{0} {0} 0 0 0 0 {1}a{0} {0} 0 0 0 0 -{1}Z",
                                                     short_number(marker.radius),
                                                     short_number(2 * marker.radius));
  }
}

std::string data_url(const cv::Mat& bgr, Compression compression) {
  const bool lossy = compression == Compression::kLossy;
  const char* format = lossy ? "jpeg" : "png";
  cv::Mat rgb;
  cv::cvtColor(bgr, rgb, cv::COLOR_BGR2RGB);
  const Owned<GdkPixbuf, g_object_unref> pixels(
      gdk_pixbuf_new_from_data(rgb.data, GDK_COLORSPACE_RGB, FALSE, 8, rgb.cols, rgb.rows,
                               static_cast<int>(rgb.step), nullptr, nullptr));
  gchar* bytes = nullptr;
  gsize size = 0;
  checked([&](GError** error) {
    return gdk_pixbuf_save_to_buffer(pixels.get(), &bytes, &size, format, error, lossy ? "quality" : nullptr,
                                     "90", nullptr);
  });
  const Owned<gchar, g_free> encoded(bytes), text(g_base64_encode(reinterpret_cast<guchar*>(bytes), size));
  return fmt::format("data:image/{};base64,{}", format, text.get());
}

}  // namespace

double text_width(std::string_view text, const Lettering& lettering) {
  return std::min(width_of(characters_of(text), lettering), lettering.room);
}

Canvas::Canvas(const PageOptions& page)
    : root_(document_.append_child("svg")), page_(page), bottom_(kMargin) {
  root_.append_attribute("xmlns") = "http://www.w3.org/2000/svg";
  root_.append_attribute("xmlns:xlink") = "http://www.w3.org/1999/xlink";
  root_.append_attribute("font-family") = "DejaVu Sans, Verdana, Helvetica, Arial, sans-serif";
  root_.append_attribute("stroke-linejoin") = "round";
  for (const char* later : {"width", "height", "viewBox"}) root_.append_attribute(later);
  pugi::xml_node paper = root_.append_child("rect");
  for (const char* side : {"width", "height"}) paper.append_attribute(side) = "100%";
  paper.append_attribute("fill") = kPaper;
}

Area Canvas::take(double height) {
  bottom_ += height;
  return {kMargin, bottom_ - height, size().width - 2 * kMargin, height};
}

void Canvas::paragraph(std::string_view text, const Lettering& lettering) {
  Lettering bounded = lettering;
  bounded.room = take(0).width;
  while (!text.empty()) {
    std::size_t end = std::min(text.find(' '), text.size());
    while (end < text.size()) {
      const std::size_t next = std::min(text.find(' ', end + 1), text.size());
      if (text_width(text.substr(0, next), lettering) > bounded.room) break;
      end = next;
    }
    const Area strip = take(kLineHeight * lettering.size / kFontSize);
    this->text({strip.x, strip.y + strip.height / 2}, text.substr(0, end), bounded);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
}

void Canvas::heading(std::string_view title, std::string_view note, bool tells_changes) {
  const std::string shown = page_.title.value_or(std::string(title));
  root_.prepend_child("title").text() = utf8_of(characters_of(shown)).c_str();
  if (page_.without_heading) return;
  paragraph(shown, {.size = kFontSize + 0.5, .bold = true});
  if (page_.title && tells_changes) paragraph(title, {.colour = kGrey});
  paragraph(note, {.colour = kGrey});
}

pugi::xml_node Canvas::path(const std::string& outline, const std::string& fill, const Pen& pen) {
  pugi::xml_node node = root_.append_child("path");
  node.append_attribute("d") = outline.c_str();
  node.append_attribute("fill") = fill.c_str();
  if (pen.colour == kUnpainted) return node;
  node.append_attribute("stroke") = pen.colour.c_str();
  set_numbers(node, {{"stroke-width", pen.width}});
  if (!pen.dashes.empty()) node.append_attribute("stroke-dasharray") = pen.dashes.c_str();
  return node;
}

void Canvas::line(const std::vector<Point>& points, const Pen& pen) {
  path(through(points), kUnpainted, pen);
}

void Canvas::arrow(Point from, Point to, const Pen& pen) {
  const Point back = (from - to) / cv::norm(from - to) * (2 + 2.2 * pen.width);
  const Point side = 0.4 * Point(-back.y, back.x);
  line({from, to + back}, pen);
  path(through({to, to + back + side, to + back - side}) + 'Z', pen.colour, {.colour = kUnpainted});
}

void Canvas::box(const Area& area, const std::string& fill, const Pen& pen) {
  path(through({area.tl(), {area.br().x, area.y}, area.br(), {area.x, area.br().y}}) + 'Z', fill, pen);
}

void Canvas::markers(const std::vector<Point>& points, const Marker& marker, const std::string& colour) {
  const double cell = marker.radius / 2;
  std::set<std::pair<long, long>> taken;
  std::string outline;
  for (const Point& point : points) {
    if (taken.emplace(std::lround(point.x / cell), std::lround(point.y / cell)).second) {
      outline += marker_outline(point, marker);
    }
  }
  const bool stroked = marker.hollow || marker.symbol >= Symbol::kCross;
  path(outline, stroked ? kUnpainted : colour, {.colour = stroked ? colour : kUnpainted, .width = 0.55});
}

void Canvas::text(Point at, std::string_view text, const Lettering& lettering) {
  constexpr double kMiddleOverBaseline = 0.35;
  pugi::xml_node node = root_.append_child("text");
  set_numbers(
      node, {{"x", at.x}, {"y", at.y + kMiddleOverBaseline * lettering.size}, {"font-size", lettering.size}});
  node.append_attribute("fill") = lettering.colour.c_str();
  if (lettering.anchor != Lettering::kStart) {
    node.append_attribute("text-anchor") = lettering.anchor == Lettering::kEnd ? "end" : "middle";
  }
  if (lettering.bold) node.append_attribute("font-weight") = "bold";
  if (lettering.upwards) {
    node.append_attribute("transform") =
        fmt::format("rotate(-90 {} {})", short_number(at.x), short_number(at.y)).c_str();
  }
  node.text() = utf8_of(fitted(characters_of(text), lettering)).c_str();
}

void Canvas::image(const Area& area, const cv::Mat& bgr, Compression compression) {
  pugi::xml_node node = root_.append_child("image");
  set_numbers(node, {{"x", area.x}, {"y", area.y}, {"width", area.width}, {"height", area.height}});
  node.append_attribute("preserveAspectRatio") = "none";
  node.append_attribute("xlink:href") = data_url(bgr, compression).c_str();
}

cv::Size2d Canvas::size() const { return {page_.inches * kPointsPerInch, std::ceil(bottom_ + kMargin)}; }

cv::Size Canvas::pixels_in(cv::Size2d points) const {
  const cv::Size pixels(points * (page_.dpi / kPointsPerInch));
  return {std::max(pixels.width, 1), std::max(pixels.height, 1)};
}

std::string Canvas::svg() {
  const std::string width = short_number(size().width), height = short_number(size().height);
  root_.attribute("width") = (width + "pt").c_str();
  root_.attribute("height") = (height + "pt").c_str();
  root_.attribute("viewBox") = fmt::format("0 0 {} {}", width, height).c_str();
  std::ostringstream text;
  document_.save(text, "");
  return text.str();
}

}  // namespace polyrope::cli
