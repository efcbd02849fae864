#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "tools/common/model_flags.h"
#include "tools/common/pair_rows.h"
#include "tools/polyrope/subcommands.h"

namespace polyrope::cli {
namespace {

/// Each pair's axis by its initial, or by its name where initials would be ambiguous. A dot does not rotate,
/// a star rotates with several axes, and a bar separates the heads.
std::string axis_diagram(const std::vector<PairRow>& rows, const std::vector<std::string>& axes) {
  std::set<char> initials;
  for (const std::string& axis : axes) {
    if (std::isalnum(static_cast<unsigned char>(axis[0])) != 0) initials.insert(axis[0]);
  }
  const bool by_initial = initials.size() == axes.size();

  std::vector<std::string> marks;
  for (const PairRow& row : rows) {
    if (row.head > 0 && row.pair == 0) marks.emplace_back("|");
    if (row.axes.size() != 1) {
      marks.emplace_back(row.axes.empty() ? "." : "*");
    } else {
      marks.push_back(by_initial ? row.axes[0].substr(0, 1) : row.axes[0]);
    }
  }
  return fmt::to_string(fmt::join(marks, by_initial ? "" : " "));
}

void print_table_json(const Convention& convention, const RotaryTable& table) {
  const std::vector<PairRow> rows = pair_rows(convention, table);
  Json pairs = Json::array();
  for (const PairRow& row : rows) {
    pairs.push_back({{"channels", {row.channels.first, row.channels.second}},
                     {"axis", row.axis()},
                     {"frequency", row.frequency},
                     {"wavelength", row.wavelength()},
                     {"frequencies", row.frequencies}});
    if (table.heads() > 1) pairs.back()["head"] = row.head;
    if (convention.trained_length > 0) pairs.back()["full_turn"] = row.full_rotation;
  }
  fmt::print("{}\n", to_text({{"name", convention.name},
                              {"head_dim", table.head_dim},
                              {"axes", convention.axes()},
                              {"gain", table.gain},
                              {"trained_length", convention.trained_length},
                              {"diagram", axis_diagram(rows, convention.axes())},
                              {"pairs", pairs}}));
}

void print_table(const Convention& convention, const RotaryTable& table) {
  const std::vector<PairRow> rows = pair_rows(convention, table);
  fmt::print("{}: {} of {} channels rotate, on the axes {}, with gain {:.6g}\n", printable(convention.name),
             2 * table.pairs.size(), table.head_dim,
             printable(fmt::to_string(fmt::join(convention.axes(), ", "))), table.gain);
  if (rows.empty()) return;
  fmt::print("{}\n", printable(axis_diagram(rows, convention.axes())));
  const bool trained = convention.trained_length > 0;
  if (trained) {
    fmt::print("{} of {} pairs complete a full rotation within the trained length of {}\n",
               std::count_if(rows.begin(), rows.end(), [](const PairRow& row) { return row.full_rotation; }),
               rows.size(), convention.trained_length);
  }
  for (const PairRow& row : rows) {
    if (row.pair == 0) {
      if (table.heads() > 1) fmt::print("\nhead {}", row.head);
      fmt::print("\npair  channels  axis       frequency   wavelength{}\n", trained ? "  full rotation" : "");
    }
    fmt::print("{:>4}  {:>3}, {:>3}  {:<8} {:>11.6g} {:>12.6g}{}\n", row.pair, row.channels.first,
               row.channels.second, printable(row.axis()), row.frequency, row.wavelength(),
               row.full_rotation ? "  yes" : "");
  }
}

struct Describe {
  ModelFlags model;
  std::optional<double> length;
  bool json = false;

  void add_to(CLI::App& command) {
    model.add_to(command);
    command.add_option("--length", length, "The input's length, for a scaling that depends on it")
        ->check(CLI::NonNegativeNumber.description(""));
    add_json_flag(command, json);
  }

  void run() const {
    const Convention convention = model.load();
    (json ? print_table_json : print_table)(convention,
                                            convention.table({.layer = model.layer, .length = length}));
    if (!model.layer && convention.layers_differ()) {
      warn(fmt::format("some layers of {} have another table than this, such as --layer {}", convention.name,
                       convention.layer_groups.front().layers.front()));
    }
    warn_if_too_long(convention, length.value_or(0));
  }
};

}  // namespace

void add_describe(CLI::App& program) {
  add_command<Describe>(program, "describe", "Print each pair's channels, axis, frequency and wavelength");
}

}  // namespace polyrope::cli
