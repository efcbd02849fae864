#include "tools/demo/positions.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace demo {
namespace {

namespace pr = polyrope;

void print_layout(const pr::Sequence& sequence, pr::Span image, pr::Span words) {
  const auto place = [&](pr::Index slot) {
    const auto row = sequence.coordinates().row(slot);
    return fmt::format("({})", fmt::join(row.begin(), row.end(), ", "));
  };
  fmt::print("\nTokens       slots         coordinates ({})\n",
             fmt::join(sequence.convention().axes(), ", "));
  for (const auto& [name, slots] : {std::pair("image", image), std::pair("words", words)}) {
    fmt::print("  {:<8} {:>4} to {:<4}    {} to {}\n", name, slots.begin, slots.end - 1, place(slots.begin),
               place(slots.end - 1));
  }
  fmt::print("  {} tokens take {} positions.\n", sequence.tokens(), sequence.cursor());
}

void print_split(const pr::Convention& convention) {
  const pr::RotaryTable table = convention.table();
  fmt::print("\nAxis split of {}, from the fastest pair of channels to the slowest\n", convention.name);
  for (pr::Index axis = 0; axis < table.axes(); ++axis) {
    std::string marks;
    for (const double frequency : table.frequencies.row(axis)) marks += frequency != 0 ? '#' : '.';
    fmt::print("  {} {} {} pairs\n", convention.axes()[axis], marks, std::ranges::count(marks, '#'));
  }
}

}  // namespace

void print_positions(const pr::Sequence& sequence, pr::Span image, pr::Span words) {
  print_layout(sequence, image, words);
  print_split(sequence.convention());
}

}  // namespace demo
