#include "tools/common/pair_rows.h"

namespace polyrope::cli {

std::vector<PairRow> pair_rows(const Convention& convention, const RotaryTable& table) {
  const std::vector<std::string> axes = convention.axes();
  std::vector<PairRow> rows;
  for (Index column = 0; column < table.frequencies.cols(); ++column) {
    PairRow& row = rows.emplace_back();
    row.head = column / std::ssize(table.pairs);
    row.pair = column % std::ssize(table.pairs);
    row.channels = table.pairs[row.pair];
    const auto frequencies = table.frequencies.col(column);
    row.frequencies.assign(frequencies.begin(), frequencies.end());
    for (Index axis = 0; axis < table.axes(); ++axis) {
      if (frequencies[axis] != 0) row.axes.push_back(axes[axis]);
    }
    row.frequency = row.axes.size() == 1 ? frequencies.sum() : frequencies.norm();
    row.full_rotation = row.wavelength() <= convention.trained_length;
  }
  return rows;
}

}  // namespace polyrope::cli
