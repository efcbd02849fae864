#include <algorithm>
#include <ranges>
#include <set>

#include "tools/common/segments.h"
#include "tools/plot/chart.h"
#include "tools/plot/designs.h"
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

/// The series called `name`. If there is none yet, it is added with `look`.
Series& series_in(Chart& chart, const std::string& name, const Look& look) {
  const auto found = std::ranges::find(chart.series, name, &Series::name);
  return found == chart.series.end() ? chart.series.emplace_back(name, look) : *found;
}

struct CoordinatesFigure {
  DesignFlags flags;
  std::vector<std::string> segments;

  void add_to(CLI::App& command) {
    flags.add_to(command);
    command.add_option("SEGMENT", segments, kSegmentForms)->required();
  }

  Json draw(Canvas& canvas) const {
    const std::vector<PlottedDesign> designs = flags.load();
    const std::vector<std::string> names = legend_names(segments);
    std::vector<Chart> charts;
    std::vector<Index> tokens;
    std::vector<double> cursors;
    for (const auto& [n, design] : std::views::enumerate(designs)) {
      Sequence sequence(design.convention, {.token_limit = kMaxPlottedTokens / std::ssize(designs)});
      design.convention.group_of(flags.layer);  // refuses a layer that is not there
      const std::vector<Span> slots = add_segments(segments, sequence);
      require(sequence.tokens() > 0, "the segments have no tokens, so there is nothing to draw");
      tokens.push_back(sequence.tokens());
      cursors.push_back(sequence.cursor());
      const CoordinatesView coordinates = sequence.coordinates();
      const double radius = std::clamp(110.0 / sequence.tokens(), 0.6, 1.6);

      for (const auto& [column, axis] : std::views::enumerate(design.convention.axes())) {
        Chart& chart =
            chart_like(charts, {.x = {.label = "slot (the token's place in order)", .counts = true},
                                .y = {.label = axis.size() > 2 ? axis : "position " + axis}});
        for (const auto& [name, span] : std::views::zip(names, slots)) {
          if (span.empty()) continue;
          // One design has a series for each segment, and several have one each.
          Series& series = designs.size() == 1
                               ? series_in(chart, name, Look::dots(chart.series.size(), radius))
                               : series_in(chart, design.legend, Look::rings(n, 0.75 * radius));
          for (Index slot = span.begin; slot < span.end; ++slot) series.add(slot, coordinates(slot, column));
        }
      }
    }
    share_y_range(charts);
    for (Chart& chart : charts) {
      chart.y.counts = chart.y.high - chart.y.low >= 1;
      chart.height = charts.size() == 1 ? 110 : 56;
    }
    if (std::ranges::min(tokens) == std::ranges::max(tokens)) tokens.resize(1);
    flags.write_heading(canvas, "A prompt's coordinates in", designs,
                        fmt::format("{} tokens; the next position is {:g}", fmt::join(tokens, " / "),
                                    fmt::join(cursors, " / ")));
    return {{"charts", draw_charts(canvas, charts)}};
  }
};

}  // namespace

void add_coordinates(CLI::App& program) {
  add_command<FigureCommand<CoordinatesFigure>>(program, "coordinates",
                                                "The coordinates of a prompt's tokens");
}

}  // namespace polyrope::cli
