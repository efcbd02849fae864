#include "tools/polyrope/engine.h"

#include <cmath>

#include "polyrope/error.h"

namespace polyrope::cli {

Engine::Engine(const Convention& convention, const TableOptions& options)
    : rotary(convention.rotary),
      scaling(convention.scaling),
      lengths{.trained = convention.trained_length, .current = options.length.value_or(0)} {
  if (const std::optional<Index> group = convention.group_of(options.layer)) {
    rotary = convention.layer_groups[*group].rotary;
    scaling = convention.layer_groups[*group].scaling;
  }
  rotary.axes = convention.axes();
  for (Index axis = 0; axis < std::ssize(rotary.axes); ++axis) reading.columns.push_back(axis);
}

std::optional<RotaryTable> Engine::table() const try {
  RotaryTable made = rotary.table(scaling, lengths);
  made.gain = gain.value_or(made.gain);
  return made;
} catch (const Error&) {
  return std::nullopt;
}

Eigen::RowVectorXd Engine::position(const Coordinates& given, Index token) const {
  Eigen::RowVectorXd used(given.cols());
  for (Index axis = 0; axis < given.cols(); ++axis) {
    const double read =
        reading.count_from ? *reading.count_from + token : given(token, reading.columns[axis]);
    used[axis] = ((reading.truncated ? std::trunc(read) : read) + reading.offset) * reading.factor;
  }
  return used;
}

}  // namespace polyrope::cli
