#include "tools/plot/chart.h"

#include <algorithm>
#include <array>

namespace polyrope::cli {
namespace {

constexpr std::array kColours = {"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"};
constexpr std::array kDashes = {"", "4 1.5", "1.2 1.2", "5 1.5 1.2 1.5", "2.5 2.5"};

std::vector<Point> points_of(const Series& series, const Frame& frame) {
  if (series.x.empty()) return {frame(frame.x.low, series.y.at(0)), frame(frame.x.high, series.y[0])};
  if (series.y.empty()) return {frame(series.x[0], frame.y.low), frame(series.x[0], frame.y.high)};
  std::vector<Point> points;
  points.reserve(series.x.size());
  for (std::size_t i = 0; i < series.x.size(); ++i) points.push_back(frame(series.x[i], series.y[i]));
  return points;
}

void draw_series(Canvas& canvas, const Series& series, const Frame& frame) {
  const std::vector<Point> points = points_of(series, frame);
  if (series.look.joined) canvas.line(points, series.look.pen);
  if (series.look.marker) canvas.markers(points, *series.look.marker, series.look.pen.colour);
}

}  // namespace

Look Look::dots(std::size_t n, double radius) {
  // Once the palette wraps around, each colour is paired with another shape.
  const auto symbol = static_cast<Symbol>((n + n / kColours.size()) % kColours.size());
  return {.pen = {.colour = kColours[n % kColours.size()], .width = 1}, .marker = Marker{symbol, radius}};
}

Look Look::curve(std::size_t n) {
  Look look{.pen = dots(n).pen, .joined = true};
  look.pen.dashes = kDashes[n % kDashes.size()];
  return look;
}

Look Look::guide() { return {.pen = {.colour = kGrey, .width = 0.6, .dashes = "3 2"}, .joined = true}; }

Look Look::rings(std::size_t n, double radius) {
  Look look = dots(n, radius * (1 + 0.2 * (n % 5)));
  look.marker->hollow = true;
  return look;
}

Chart& chart_like(std::vector<Chart>& charts, const Chart& like) {
  const auto found =
      std::ranges::find(charts, like.y.label, [](const Chart& chart) { return chart.y.label; });
  return found == charts.end() ? charts.emplace_back(like) : *found;
}

void share_y_range(std::span<Chart> charts) {
  Axis range;
  for (const Chart& chart : charts) {
    for (const Series& series : chart.series) {
      for (const double y : series.y) range.cover(y);
    }
  }
  for (Chart& chart : charts) {
    chart.y.cover(range.low);
    chart.y.cover(range.high);
  }
}

void draw_legend(Canvas& canvas, const std::vector<std::pair<std::string, Look>>& entries) {
  constexpr double kGap = 8;
  Area row;
  for (const auto& [name, look] : entries) {
    const double sample = look.joined ? 15 : 6, indent = sample + 3;
    const Lettering lettering{.room = canvas.take(0).width - indent};
    const double width = indent + text_width(name, lettering);
    if (width > row.width) row = canvas.take(kLineHeight);
    const Point start(row.x, row.y + row.height / 2);
    if (look.joined) canvas.line({start, start + Point(sample, 0)}, look.pen);
    if (look.marker) {
      Marker marker = *look.marker;
      marker.radius = std::max(marker.radius, Marker().radius);
      canvas.markers({start + Point(sample / 2, 0)}, marker, look.pen.colour);
    }
    canvas.text(start + Point(indent, 0), name, lettering);
    row.x += width + kGap;
    row.width -= width + kGap;
  }
}

Json draw_charts(Canvas& canvas, const std::vector<Chart>& charts) {
  constexpr double kGap = 7, kRightRoom = 6;
  Axis shared = charts.back().x;
  std::vector<std::pair<std::string, Look>> legend;
  for (const Chart& chart : charts) {
    for (const Series& series : chart.series) {
      for (const double x : series.x) shared.cover(x);
      if (std::ranges::none_of(legend, [&](const auto& entry) { return entry.first == series.name; })) {
        legend.emplace_back(series.name, series.look);
      }
    }
  }

  Json drawn = Json::array();
  for (const Chart& chart : charts) {
    canvas.take(kGap);
    const Area strip = canvas.take(chart.height);
    Frame frame{{strip.x + kLeftAxisRoom, strip.y, strip.width - kLeftAxisRoom - kRightRoom, strip.height},
                shared.padded(0.03),
                chart.y,
                kLeftAxisRoom - 4};
    if (&chart != &charts.back()) frame.x.label.clear();
    for (const Series& series : chart.series) {
      for (const double y : series.y) frame.y.cover(y);
    }
    frame.y = frame.y.padded(6 / chart.height);

    frame.draw_grid(canvas);
    frame.draw_axes(canvas);
    Json numbers = Json::array();
    for (const Series& series : chart.series) {
      draw_series(canvas, series, frame);
      numbers.push_back({{"name", series.name}, {"x", series.x}, {"y", series.y}});
    }
    drawn.push_back({{"x", shared.label}, {"y", chart.y.label}, {"series", std::move(numbers)}});
  }
  canvas.take(kBottomAxisRoom);
  draw_legend(canvas, legend);
  return drawn;
}

}  // namespace polyrope::cli
