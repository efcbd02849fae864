#include <fmt/ranges.h>

#include <span>

#include "polyrope/sequence.h"
#include "tools/common/model_flags.h"
#include "tools/common/segments.h"
#include "tools/polyrope/subcommands.h"

namespace polyrope::cli {
namespace {

std::span<const double> coordinates_at(const Sequence& sequence, Index slot) {
  const auto row = sequence.coordinates().row(slot);
  return {row.data(), static_cast<std::size_t>(row.size())};
}

struct Positions {
  ModelFlags model;
  std::vector<std::string> segments;
  bool json = false;

  void add_to(CLI::App& command) {
    model.add_to(command);
    add_json_flag(command, json);
    command.add_option("SEGMENT", segments, kSegmentForms)->required();
  }

  void run() const {
    Sequence sequence(model.load());
    if (model.layer)
      sequence.convention().table({.layer = model.layer});  // refuses a layer that is not there
    const std::vector<Span> slots = add_segments(segments, sequence);

    if (json) {
      print_json(sequence);
    } else {
      print(sequence, slots);
    }
    warn_if_too_long(sequence.convention(), sequence.cursor());
  }

  /// Row by row: a JSON tree of millions of tokens would take several times the sequence's memory.
  static void print_json(const Sequence& sequence) {
    fmt::print(R"({{"axes":{},"positions":[)", to_text(sequence.convention().axes()));
    for (Index slot = 0; slot < sequence.tokens(); ++slot) {
      fmt::print("{}[{}]", slot > 0 ? "," : "", fmt::join(coordinates_at(sequence, slot), ","));
    }
    fmt::print("],\"next\":{}}}\n", sequence.cursor());
  }

  void print(const Sequence& sequence, const std::vector<Span>& slots) const {
    fmt::print("    slot {}\n",
               printable(fmt::format("{:>9}", fmt::join(sequence.convention().axes(), " "))));
    for (std::size_t segment = 0; segment < slots.size(); ++segment) {
      for (Index slot = slots[segment].begin; slot < slots[segment].end; ++slot) {
        const std::string label = slot == slots[segment].begin ? "   " + printable(segments[segment]) : "";
        fmt::print("{:>8} {:>9.9g}{}\n", slot, fmt::join(coordinates_at(sequence, slot), " "), label);
      }
    }
    fmt::print("{} tokens; the next position is {}\n", sequence.tokens(), sequence.cursor());
  }
};

}  // namespace

void add_positions(CLI::App& program) {
  add_command<Positions>(program, "positions", "Print the coordinates of a prompt's tokens");
}

}  // namespace polyrope::cli
