// What the figures that show maps side by side have in common.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tools/common/program.h"
#include "tools/plot/axes.h"

namespace polyrope::cli {

/// Reads the ROWSxCOLUMNS of --grid.
cv::Size parse_grid(const std::string& text);

struct PanelLayout {
  Index count = 1;
  /// A panel's width over its height.
  double aspect = 1;
  int caption_lines = 1;
  /// A row takes as many panels as leave each this much room.
  double least_width = 62;
  double most_width = HUGE_VAL;
};

/// Takes rows of the page for panels with the axes of `like`. Only the outer ones have labels and numbers.
std::vector<Frame> take_panels(Canvas& canvas, const Frame& like, const PanelLayout& layout);
/// `line` counts upwards from the panel.
void draw_caption(Canvas& canvas, const Frame& panel, std::string_view text, const std::string& colour = kInk,
                  int line = 0);
/// Takes a strip for the key to the colours. `paint` gives a BGR image for levels from 0 to 1.
void draw_colour_bar(Canvas& canvas, const Axis& scale,
                     const std::function<cv::Mat(const cv::Mat_<float>&)>& paint);

template <class Number>
Json rows_of(const cv::Mat_<Number>& map) {
  Json rows = Json::array();
  for (int row = 0; row < map.rows; ++row) rows.push_back(std::vector(map[row], map[row] + map.cols));
  return rows;
}

}  // namespace polyrope::cli
