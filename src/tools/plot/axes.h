#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/plot/canvas.h"

namespace polyrope::cli {

struct Axis {
  std::string label;
  /// The values that it must show.
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  bool logarithmic = false;
  /// Marks whole numbers only.
  bool counts = false;
  /// Runs downwards, as an image's rows do.
  bool reversed = false;
  /// In place of round numbers.
  std::vector<double> ticks;

  /// Widens the range to hold a value, if it is finite.
  void cover(double value);
  /// Leaves a share of the range free at both ends.
  Axis padded(double share) const;
  /// From 0 at `low` to 1 at `high`. What lies beyond is held at the end.
  double share_of(double value) const;
};

/// Short, so that it fits beside an axis: 0.25, −3, 4096, 20k, 1M.
std::string number_label(double value);

/// Room for the ticks and the label of an axis.
inline constexpr double kLeftAxisRoom = 33;
inline constexpr double kBottomAxisRoom = 23;

/// A plotting area with its two axes.
struct Frame {
  Area area;
  Axis x;
  Axis y;
  /// From the left edge to the y label. Default: just clear of the numbers.
  std::optional<double> label_offset;

  /// Where a value is on the page.
  Point operator()(double x_value, double y_value) const;

  void draw_grid(Canvas& canvas) const;
  /// The border, and outside it the ticks and labels.
  void draw_axes(Canvas& canvas) const;
  void draw_bottom_axis(Canvas& canvas) const;
  void draw_left_axis(Canvas& canvas) const;
};

}  // namespace polyrope::cli
