#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tools/common/program.h"
#include "tools/plot/axes.h"

namespace polyrope::cli {

/// How a series is drawn: as a line, as markers, or both.
struct Look {
  Pen pen;
  bool joined = false;
  std::optional<Marker> marker;

  /// The nth of a set that differs in shape or dashes as well as in colour. The colours are Okabe and Ito's,
  /// which colour-blind readers can tell apart.
  static Look dots(std::size_t n, double radius = Marker().radius);
  static Look curve(std::size_t n);
  static Look guide();
  /// Hollow markers of different sizes, which show through each other where series agree.
  static Look rings(std::size_t n, double radius);
};

/// With one x and no y, or the reverse, it is a straight line across the chart. An infinite y is drawn at the
/// top edge.
struct Series {
  std::string name;
  Look look;
  std::vector<double> x;
  std::vector<double> y;

  void add(double x_value, double y_value) {
    x.push_back(x_value);
    y.push_back(y_value);
  }
};

/// Its axes widen to hold the series.
struct Chart {
  Axis x;
  Axis y;
  std::vector<Series> series;
  double height = 100;
};

/// The chart whose y axis has the label of `like`'s. If there is none yet, `like` is added.
Chart& chart_like(std::vector<Chart>& charts, const Chart& like);
/// Gives all the charts one range of y, so that they can be compared.
void share_y_range(std::span<Chart> charts);

/// Takes a strip for each chart. They share the x axis, and a legend with one entry for each name.
/// Returns the numbers drawn.
Json draw_charts(Canvas& canvas, const std::vector<Chart>& charts);

/// Takes as many lines as it needs.
void draw_legend(Canvas& canvas, const std::vector<std::pair<std::string, Look>>& entries);

}  // namespace polyrope::cli
