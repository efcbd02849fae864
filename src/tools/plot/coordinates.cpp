#include <algorithm>
#include <set>

#include "tools/common/segments.h"
#include "tools/plot/chart.h"
#include "tools/plot/figures.h"

namespace polyrope::cli {
namespace {

/// Bounds memory, since every token is in the JSON too. Far fewer can be told apart on paper anyway.
constexpr Index kMaxPlottedTokens = Index{1} << 20;

/// What the legend calls each segment: "text", or the word itself while there are colours enough.
std::vector<std::string> legend_names(const std::vector<std::string>& words) {
  constexpr std::size_t kMaxNames = 7;
  std::vector<std::string> names = words;
  const auto shorten = [](std::string& word) { word = word.substr(0, word.find(':')); };
  for (std::string& name : names) {
    if (name.starts_with("text:")) shorten(name);
  }
  if (std::set(names.begin(), names.end()).size() > kMaxNames) std::ranges::for_each(names, shorten);
  return names;
}

struct CoordinatesFigure {
  ModelFlags model;
  std::vector<std::string> segments;

  void add_to(CLI::App& command) {
    model.add_to(command);
    command.add_option("SEGMENT", segments, kSegmentForms)->required();
  }

  Json draw(Canvas& canvas) const {
    Sequence sequence(model.load(), {.token_limit = kMaxPlottedTokens});
    const Convention& convention = sequence.convention();
    convention.group_of(model.layer);  // refuses a layer that is not there
    const std::vector<Span> slots = add_segments(segments, sequence);
    require(sequence.tokens() > 0, "the segments have no tokens, so there is nothing to draw");
    const std::vector<std::string> names = legend_names(segments);
    const CoordinatesView coordinates = sequence.coordinates();
    const double radius = std::clamp(110.0 / sequence.tokens(), 0.6, 1.6);

    std::vector<Chart> charts;
    for (const std::string& axis : convention.axes()) {
      const auto column = coordinates.col(std::ssize(charts));
      Chart chart{
          .x = {.label = "slot (the token's place in order)", .counts = true},
          .y = {.label = "position " + axis, .low = coordinates.minCoeff(), .high = coordinates.maxCoeff()},
          .height = coordinates.cols() == 1 ? 110.0 : 56.0};
      chart.y.counts = chart.y.high - chart.y.low >= 1;
      if (axis.size() > 2) chart.y.label = axis;
      for (std::size_t segment = 0; segment < slots.size(); ++segment) {
        if (slots[segment].empty()) continue;
        auto series = std::ranges::find(chart.series, names[segment], &Series::name);
        if (series == chart.series.end()) {
          series = chart.series.insert(series, {names[segment], Look::dots(chart.series.size(), radius)});
        }
        for (Index slot = slots[segment].begin; slot < slots[segment].end; ++slot)
          series->add(slot, column[slot]);
      }
      charts.push_back(std::move(chart));
    }
    canvas.heading(fmt::format("A prompt's coordinates in {}", label_of(model, convention)),
                   fmt::format("{} tokens; the next position is {:g}", sequence.tokens(), sequence.cursor()));
    return {{"charts", draw_charts(canvas, charts)}};
  }
};

}  // namespace

void add_coordinates(CLI::App& program) {
  add_command<FigureCommand<CoordinatesFigure>>(program, "coordinates",
                                                "The coordinates of a prompt's tokens");
}

}  // namespace polyrope::cli
