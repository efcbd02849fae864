#include <algorithm>
#include <opencv2/imgproc.hpp>
#include <ranges>

#include "polyrope/sequence.h"
#include "tools/plot/designs.h"
#include "tools/plot/figures.h"
#include "tools/plot/panels.h"
#include "tools/plot/rotation_scores.h"

namespace polyrope::cli {
namespace {

/// Rows and columns are placed as the design places an image, so a 1-D design shows its reading order.
cv::Mat_<double> score_map(Convention convention, std::optional<int> layer, cv::Size grid, cv::Point query) {
  convention.placement.image.merge = 1;  // in a vision encoder, a cell is a patch
  Sequence sequence(convention);
  sequence.add(image({.rows = grid.height, .columns = grid.width}));
  const std::vector<double> scores =
      rotation_scores(convention, {.layer = layer}, sequence.coordinates(), query.y * grid.width + query.x);
  return cv::Mat(scores, true).reshape(1, grid.height);
}

/// Each value as a block of one colour, in an image of at least `size`.
cv::Mat painted(const cv::Mat_<double>& values, const Axis& scale, cv::Size size) {
  cv::Mat_<uchar> levels(values.size());
  std::transform(values.begin(), values.end(), levels.begin(),
                 [&](double value) { return cv::saturate_cast<uchar>(255 * scale.share_of(value)); });
  cv::Mat colours;
  cv::applyColorMap(levels, colours, cv::COLORMAP_VIRIDIS);
  cv::resize(colours, colours, {}, std::ceil(1.0 * size.width / values.cols),
             std::ceil(1.0 * size.height / values.rows), cv::INTER_NEAREST);
  return colours;
}

/// Its ticks keep clear of the next panel's.
Axis offset_axis(const std::string& label, int cells, int query) {
  const double tick = std::floor(0.75 * (cells - 1 - query) + 0.5);
  return {.label = label, .low = -query - 0.5, .high = cells - query - 0.5, .ticks = {0 - tick, 0, tick}};
}

struct ScoreMapFigure {
  DesignFlags flags;
  std::string grid = "33x33";

  void add_to(CLI::App& command) {
    flags.add_to(command);
    command.add_option("--grid", grid, "ROWSxCOLUMNS of the image, whose middle token is the query")
        ->capture_default_str();
  }

  Json draw(Canvas& canvas) const {
    const cv::Size cells = parse_grid(grid);
    const cv::Point query(cells.width / 2, cells.height / 2);
    const std::vector<PlottedDesign> designs = flags.load();
    std::vector<cv::Mat_<double>> maps;
    Axis scale{.label = "score / score at the query's own place", .low = 0.99, .high = 1};
    for (const Design& design : designs) {
      flags.require_layer(design.convention);
      require_rotation(design.convention, design.convention.table({.layer = flags.layer}));
      maps.push_back(score_map(design.convention, flags.layer, cells, query));
      for (const double score : maps.back()) scale.cover(score);
    }

    flags.write_heading(
        canvas, "Score over rows and columns in", designs,
        fmt::format("An equal query and key, in an image of {}×{} tokens", cells.height, cells.width));
    Frame offsets{.x = offset_axis("column offset", cells.width, query.x),
                  .y = offset_axis("row offset", cells.height, query.y)};
    offsets.y.reversed = true;
    const int lines = any_changed(designs) ? 3 : 2;
    const std::vector<Frame> frames = take_panels(canvas, offsets,
                                                  {.count = std::ssize(designs),
                                                   .aspect = cells.aspectRatio(),
                                                   .caption_lines = lines,
                                                   .least_width = 85,
                                                   .most_width = 170});
    Json panels = Json::array();
    for (const auto& [design, map, frame] : std::views::zip(designs, maps, frames)) {
      canvas.image(frame.area, painted(map, scale, canvas.pixels_in(frame.area.size())),
                   Compression::kLossless);
      frame.draw_axes(canvas);
      draw_caption(canvas, frame, design.name, kInk, lines - 1);
      if (!design.changes.empty())
        draw_caption(canvas, frame, fmt::to_string(fmt::join(design.changes, "; ")), kInk, 1);
      // On the shared scale, a design whose scores hardly fall is all one colour.
      const double lowest = std::round(1000 * *std::min_element(map.begin(), map.end())) / 1000;
      draw_caption(canvas, frame, "lowest: " + number_label(lowest + 0.0), kGrey);
      panels.push_back({{"name", design.legend}, {"scores", rows_of(map)}});
    }
    draw_colour_bar(canvas, scale, [](const cv::Mat_<float>& ramp) {
      return painted(ramp, {.low = 0, .high = 1}, ramp.size());
    });
    return {{"query", {{"row", query.y}, {"column", query.x}}}, {"panels", panels}};
  }
};

}  // namespace

void add_score_map(CLI::App& program) {
  add_command<FigureCommand<ScoreMapFigure>>(program, "map",
                                             "The score at each row and column offset in an image");
}

}  // namespace polyrope::cli
