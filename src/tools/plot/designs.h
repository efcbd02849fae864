// The designs that a figure shows: one, or several laid over each other.
#pragma once

#include <string>
#include <vector>

#include "tools/common/design.h"
#include "tools/plot/canvas.h"

namespace polyrope::cli {

/// With --label, both `name` and `legend` are that label.
struct PlottedDesign : Design {
  std::string legend;
};

bool any_changed(const std::vector<PlottedDesign>& designs);

/// ModelFlags for several designs: each --model with each --sections and each --scaling.
struct DesignFlags : TableFlags {
  std::vector<std::string> models;
  VariantFlags variants;
  std::vector<std::string> labels;

  void add_to(CLI::App& command);
  /// No two have the same legend.
  std::vector<PlottedDesign> load() const;
  /// The heading "`subject` A and B", in which each design is named with its changes.
  void write_heading(Canvas& canvas, std::string_view subject, const std::vector<PlottedDesign>& designs,
                     std::string_view note) const;
};

void add_label_flag(CLI::App& command, std::vector<std::string>& labels);
/// What the legend shows: the user's labels, of which there must be one for each name, or else the names.
std::vector<std::string> legend_entries(const std::vector<std::string>& names,
                                        const std::vector<std::string>& labels);

}  // namespace polyrope::cli
