#include "tools/plot/designs.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/naming_file.h"
#include "tools/plot/figures.h"

namespace polyrope::cli {
namespace {

/// As many as there are colours.
constexpr std::size_t kMaxDesigns = 7;

/// A file goes by its path if its own name says nothing, or would pass it off as a preset or another design.
std::vector<Design> named_designs(const std::vector<std::string>& sources, Tower tower) {
  std::vector<Design> designs;
  for (const std::string& source : sources) {
    const Convention convention = Convention::load(source, {.tower = tower});
    designs.push_back({convention.name, convention});
  }
  for (auto [design, source] : std::views::zip(designs, sources)) {
    const auto is_namesake = [&](const Design& other) { return other.convention.name == design.name; };
    if (is_preset(source)) continue;
    if (design.name == Convention().name || std::ranges::contains(Convention::presets(), design.name) ||
        std::ranges::count_if(designs, is_namesake) > 1) {
      design.name = source;
    }
  }
  return designs;
}

}  // namespace

bool any_changed(const std::vector<PlottedDesign>& designs) {
  return std::ranges::any_of(designs, [](const Design& design) { return !design.changes.empty(); });
}

void add_label_flag(CLI::App& command, std::vector<std::string>& labels) {
  add_repeated(command, "--label", labels, "Your own name for the next entry of the legend");
}

std::vector<std::string> legend_entries(const std::vector<std::string>& names,
                                        const std::vector<std::string>& labels) {
  require(labels.empty() || labels.size() == names.size(), "give a --label for each of these {}, not {}: {}",
          names.size(), labels.size(), fmt::join(names, "; "));
  const std::vector<std::string>& entries = labels.empty() ? names : labels;
  for (const std::string& entry : entries) {
    require(std::ranges::count(entries, entry) == 1,
            "the legend would have '{}' twice: give each a --label of its own", entry);
  }
  return entries;
}

void DesignFlags::add_to(CLI::App& command) {
  add_repeated(command, "--model", models, kModelForms)->required();
  add_table_flags_to(command);
  variants.add_to(command);
  add_label_flag(command, labels);
}

std::vector<PlottedDesign> DesignFlags::load() const {
  std::vector<Design> all;
  for (const Design& model : named_designs(models, tower)) {
    all.append_range(
        naming_file(model.name, [&] { return variants.variants_of(model.changed(variants.common)); }));
  }
  require(all.size() <= kMaxDesigns, "the flags make {} designs, past the limit of {} in a figure",
          all.size(), kMaxDesigns);

  const std::vector names(std::from_range, all | std::views::transform(&Design::full_name));
  std::vector<PlottedDesign> designs;
  for (const std::string& legend : legend_entries(names, labels)) {
    PlottedDesign& design = designs.emplace_back(all[designs.size()], legend);
    if (!labels.empty()) design.name = legend;
  }
  return designs;
}

void DesignFlags::write_heading(Canvas& canvas, std::string_view subject,
                                const std::vector<PlottedDesign>& designs, std::string_view note) const {
  std::string title(subject);
  for (const PlottedDesign& design : designs) {
    title += (&design == &designs.front()  ? " "
              : &design == &designs.back() ? " and "
                                           : ", ") +
             design.full_name();
  }
  canvas.heading(title + table_label(*this), note, any_changed(designs));
}

}  // namespace polyrope::cli
