#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <span>

#include "tools/common/pair_rows.h"
#include "tools/plot/chart.h"
#include "tools/plot/designs.h"
#include "tools/plot/figures.h"

namespace polyrope::cli {
namespace {

constexpr const char* kNoRotation = "does not rotate";
const Axis kPairAxis{.label = "pair of channels", .counts = true};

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
            ? Series{kNoRotation, {.pen = {.colour = kGrey}, .marker = Marker{Symbol::kCross, radius}}}
            : Series{"axis " + row.axis(), Look::dots(place, radius)};
    found.try_emplace(place, blank).first->second.add(row.pair, value_of(row));
  }
  std::vector<Series> series;
  series.reserve(found.size());
  for (auto& [place, each] : found) series.push_back(std::move(each));
  return series;
}

struct SplitFigure {
  DesignFlags flags;
  std::optional<double> length;
  Index head = 0;

  void add_to(CLI::App& command) {
    flags.add_to(command);
    command.add_option("--length", length, "The input's length, for a scaling that depends on it")
        ->check(CLI::NonNegativeNumber.description(""));
    command.add_option("--head", head, "That head's table, where heads differ");
  }

  Json draw(Canvas& canvas) const {
    const std::vector<PlottedDesign> designs = flags.load();
    Index heads = 1;
    for (const Design& design : designs) {
      const RotaryTable table = table_of(design.convention);
      require_rotation(design.convention, table);
      heads = std::max(heads, table.heads());
      if (table.heads() > 1) require_within("--head", head, 0, table.heads() - 1);
    }
    require_within("--head", head, 0, heads - 1);
    const auto [charts, note] =
        designs.size() == 1 ? detail_of(designs[0].convention) : overlay_of(designs, heads);
    flags.write_heading(canvas, "The axis split of", designs, note);
    return {{"charts", draw_charts(canvas, charts)}};
  }

  RotaryTable table_of(const Convention& convention) const {
    return convention.table({.layer = flags.layer, .length = length});
  }

  std::vector<PairRow> pairs_of(const Convention& convention, const RotaryTable& table) const {
    std::vector<PairRow> rows = pair_rows(convention, table);
    std::erase_if(rows, [&](const PairRow& row) { return table.heads() > 1 && row.head != head; });
    return rows;
  }

  /// A chart for each axis, with a series for each design, and their note.
  std::pair<std::vector<Chart>, std::string> overlay_of(const std::vector<PlottedDesign>& designs,
                                                        Index heads) const {
    std::vector<Chart> charts;
    for (const auto& [n, design] : std::views::enumerate(designs)) {
      const Convention& convention = design.convention;
      const auto wavelength = [](const PairRow& row) { return row.wavelength(); };
      for (Series series :
           by_axis(pairs_of(convention, table_of(convention)), convention.axes(), wavelength)) {
        if (series.name == kNoRotation) continue;
        const Axis y{.label = std::exchange(series.name, design.legend), .logarithmic = true};
        // Splits of one model share their wavelengths, so the first design's dots lie inside the others'
        // rings.
        series.look = n == 0 ? Look::dots(0, 0.7) : Look::rings(n, 1.1);
        chart_like(charts, {.x = kPairAxis, .y = y, .height = 64}).series.push_back(std::move(series));
      }
    }
    require(!charts.empty(), "no pair of these designs rotates, so there is nothing to draw");
    share_y_range(charts);
    std::string note = "The wavelength, in positions, of each pair that rotates";
    if (heads > 1) note += fmt::format("; head {}", head);
    if (length) note += fmt::format("; at length {}", *length);
    return {charts, note};
  }

  /// One design's wavelengths and what its scaling does to them, and their note.
  std::pair<std::vector<Chart>, std::string> detail_of(const Convention& convention) const {
    const RotaryTable table = table_of(convention), plain = table_of(without_scaling(convention));
    const std::vector<PairRow> after = pairs_of(convention, table), before = pairs_of(convention, plain);
    const bool scaled = table != plain;

    std::vector<Chart> charts{
        {.x = kPairAxis,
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
      charts.push_back({.x = kPairAxis,
                        .y = {.label = "after / before", .low = 1, .high = 1},
                        .series = by_axis(after, convention.axes(), stretch),
                        .height = 50});
    }
    return {charts, subtitle(convention, table, after, scaled)};
  }

  std::string subtitle(const Convention& convention, const RotaryTable& table, std::span<const PairRow> rows,
                       bool scaled) const {
    const auto rotating = std::ranges::count_if(rows, [](const PairRow& row) { return !row.axes.empty(); });
    std::string text = fmt::format("{} of {} channels rotate", 2 * rotating, table.head_dim);
    if (table.heads() > 1) text += fmt::format("; head {} of {}", head, table.heads());
    if (!scaled)
      return text + (convention.depends_on_length() ? "; no scaling at this length" : "; no scaling");
    const std::optional<Index> group = convention.group_of(flags.layer);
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
