#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "tools/common/model_flags.h"
#include "tools/common/pair_rows.h"
#include "tools/plot/chart.h"
#include "tools/plot/figures.h"

namespace polyrope::cli {
namespace {

Convention without_scaling(Convention convention) {
  convention.scaling = {.type = Scaling::kNone};
  for (LayerGroup& group : convention.layer_groups) group.scaling = convention.scaling;
  return convention;
}

/// One series for each axis, or mix of axes, that a pair of these follows.
template <class Value>
std::vector<Series> by_axis(std::span<const PairRow> rows, const std::vector<std::string>& axes,
                            const Value& value_of) {
  const double radius = rows.size() > 80 ? 1 : 1.4;
  std::vector<std::string> names = axes;
  std::map<std::size_t, Series> found;
  for (const PairRow& row : rows) {
    const std::size_t place = std::ranges::find(names, row.axis()) - names.begin();
    if (place == names.size()) names.push_back(row.axis());
    const Series blank =
        row.axes.empty()
            ? Series{"does not rotate", {.pen = {.colour = kGrey}, .marker = Marker{Symbol::kCross, radius}}}
            : Series{"axis " + row.axis(), Look::dots(place, radius)};
    found.try_emplace(place, blank).first->second.add(row.pair, value_of(row));
  }
  std::vector<Series> series;
  series.reserve(found.size());
  for (auto& [place, each] : found) series.push_back(std::move(each));
  return series;
}

struct SplitFigure {
  ModelFlags model;
  std::optional<double> length;
  Index head = 0;

  void add_to(CLI::App& command) {
    model.add_to(command);
    command.add_option("--length", length, "The input's length, for a scaling that depends on it")
        ->check(CLI::NonNegativeNumber.description(""));
    command.add_option("--head", head, "That head's table, where heads differ");
  }

  Json draw(Canvas& canvas) const {
    const Convention convention = model.load();
    const TableOptions options{.layer = model.layer, .length = length};
    const RotaryTable table = convention.table(options), plain = without_scaling(convention).table(options);
    require_rotation(convention, table);
    require_within("--head", head, 0, table.heads() - 1);
    const auto rows_of = [&](const RotaryTable& each) {
      std::vector<PairRow> rows = pair_rows(convention, each);
      std::erase_if(rows, [&](const PairRow& row) { return row.head != head; });
      return rows;
    };
    const std::vector<PairRow> after = rows_of(table), before = rows_of(plain);
    const bool scaled = !(table == plain);

    const Axis pairs{.label = "pair of channels", .counts = true};
    std::vector<Chart> charts{
        {.x = pairs,
         .y = {.label = "wavelength (positions)", .logarithmic = true},
         .series = by_axis(after, convention.axes(), [](const PairRow& row) { return row.wavelength(); }),
         .height = 120}};
    std::vector<Series>& wavelengths = charts[0].series;
    if (scaled) {
      Series unscaled{"before scaling",
                      {.pen = {.colour = kGrey}, .marker = Marker{.radius = 1.1, .hollow = true}}};
      for (const PairRow& row : before) unscaled.add(row.pair, row.wavelength());
      wavelengths.insert(wavelengths.begin(), unscaled);
    }
    if (convention.trained_length > 0) {
      wavelengths.push_back({"trained length", Look::guide(), {}, {convention.trained_length}});
    }
    if (scaled) {
      const auto stretch = [&](const PairRow& row) {
        return row.axes.empty() ? HUGE_VAL : row.wavelength() / before[row.pair].wavelength();
      };
      charts.push_back({.x = pairs,
                        .y = {.label = "after / before", .low = 1, .high = 1},
                        .series = by_axis(after, convention.axes(), stretch),
                        .height = 50});
    }

    canvas.heading(fmt::format("The axis split of {}", label_of(model, convention)),
                   subtitle(convention, table, after, scaled));
    return {{"charts", draw_charts(canvas, charts)}};
  }

  std::string subtitle(const Convention& convention, const RotaryTable& table, std::span<const PairRow> rows,
                       bool scaled) const {
    const auto rotating = std::ranges::count_if(rows, [](const PairRow& row) { return !row.axes.empty(); });
    std::string text = fmt::format("{} of {} channels rotate", 2 * rotating, table.head_dim);
    if (table.heads() > 1) text += fmt::format("; head {} of {}", head, table.heads());
    if (!scaled)
      return text + (convention.depends_on_length() ? "; no scaling at this length" : "; no scaling");
    const std::optional<Index> group = convention.group_of(model.layer);
    const Scaling& scaling = group ? convention.layer_groups[*group].scaling : convention.scaling;
    text += fmt::format("; {} scaling", name_of(scaling.type_for(convention.trained_length)));
    if (scaling.factor != 1) text += fmt::format(" by {:g}", scaling.factor);
    if (length) text += fmt::format(" at length {}", *length);
    return table.gain == 1 ? text : text + fmt::format(", gain {:.3f}", table.gain);
  }
};

}  // namespace

void add_split(CLI::App& program) {
  add_command<FigureCommand<SplitFigure>>(program, "split",
                                          "Each pair's axis and wavelength, before and after scaling");
}

}  // namespace polyrope::cli
