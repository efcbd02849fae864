#include <algorithm>
#include <ranges>

#include "tools/plot/chart.h"
#include "tools/plot/designs.h"
#include "tools/plot/figures.h"
#include "tools/plot/rotation_scores.h"

namespace polyrope::cli {
namespace {

constexpr const char* kAllAxes = "along all axes";

/// Whole numbers from 1 to `farthest`, about evenly spread on a logarithmic axis.
std::vector<double> sampled_distances(double farthest) {
  constexpr int kSamples = 240;
  std::vector<double> distances;
  for (int sample = 0; sample <= kSamples; ++sample) {
    distances.push_back(std::round(std::pow(farthest, 1.0 * sample / kSamples)));
  }
  distances.erase(std::unique(distances.begin(), distances.end()), distances.end());
  return distances;
}

/// A curve along each of the design's axes, and with `diagonal`, one along all of them at once, as text
/// moves.
std::vector<Series> decay_curves(const Convention& convention, const TableOptions& options,
                                 const std::vector<double>& distances, bool diagonal) {
  const std::vector<std::string> axes = convention.axes();
  const Index count = std::ssize(axes), samples = std::ssize(distances);
  std::vector<Series> curves;
  const auto add = [&](const std::string& name, const Look& look, const Eigen::RowVectorXd& direction) {
    Coordinates places = Coordinates::Zero(samples + 1, count);  // the query's is the last
    places.topRows(samples) = Eigen::VectorXd::Map(distances.data(), samples) * direction;
    curves.push_back({name, look, distances, rotation_scores(convention, options, places, samples)});
    curves.back().y.pop_back();
  };
  for (Index axis = 0; axis < count; ++axis)
    add("along " + axes[axis], Look::curve(axis), Eigen::RowVectorXd::Unit(count, axis));
  if (diagonal) add(kAllAxes, {.pen = {.width = 0.5}, .joined = true}, Eigen::RowVectorXd::Ones(count));
  return curves;
}

struct DecayFigure {
  DesignFlags flags;
  Index farthest = 10000;

  void add_to(CLI::App& command) {
    flags.add_to(command);
    command.add_option("--distance", farthest, "The largest distance, in positions")->capture_default_str();
  }

  Json draw(Canvas& canvas) const {
    require_within("--distance", farthest, 2, 1e12);
    const std::vector<PlottedDesign> designs = flags.load();
    const TableOptions options{.layer = flags.layer, .length = farthest + 1.0};
    bool stretched = false, multi_axis = false;
    for (const Design& design : designs) {
      const Convention& convention = design.convention;
      flags.require_layer(convention);
      const RotaryTable table = convention.table(options);
      require_rotation(convention, table);
      stretched |= table != convention.table({.layer = flags.layer});
      multi_axis |= table.axes() > 1;
    }

    const std::vector<double> distances = sampled_distances(farthest);
    Chart blank{
        .x = {.label = "distance between query and key (positions)", .logarithmic = true, .counts = true},
        .y = {.label = "score / score at distance 0", .low = 1, .high = 1},
        .height = designs.size() > 1 && multi_axis ? 60.0 : 120.0};
    std::vector<Chart> charts;
    // One design has a curve for each direction. Several have a chart for each, with a curve for each design.
    for (const auto& [n, design] : std::views::enumerate(designs)) {
      for (Series curve : decay_curves(design.convention, options, distances, multi_axis)) {
        if (designs.size() > 1) {
          blank.y.label = std::exchange(curve.name, design.legend);
          curve.look = Look::curve(n);
        }
        chart_like(charts, blank).series.push_back(std::move(curve));
      }
    }
    // The chart along all axes falls further than the rest, so it comes last and has its own range.
    const auto last =
        std::ranges::stable_partition(charts, [](const Chart& chart) { return chart.y.label != kAllAxes; });
    share_y_range({charts.begin(), last.begin()});

    std::string note = "A query and a key that are equal before rotation";
    if (designs.size() > 1) note += "; each score is a share of that at distance 0";
    if (stretched) note += fmt::format("; scaled for a length of {}", *options.length);
    flags.write_heading(canvas, "Score against distance in", designs, note);
    return {{"charts", draw_charts(canvas, charts)}};
  }
};

}  // namespace

void add_decay(CLI::App& program) {
  add_command<FigureCommand<DecayFigure>>(program, "decay",
                                          "How the score falls with distance along each axis");
}

}  // namespace polyrope::cli
