#include "polyrope/angles.h"

#include <cmath>
#include <utility>

#include "support/require.h"

namespace polyrope {

Angles::Angles(std::shared_ptr<const RotaryTable> table, const Eigen::Ref<const Coordinates>& coordinates,
               const Origin& origin) {
  assign(std::move(table), coordinates, origin);
}

void Angles::assign(std::shared_ptr<const RotaryTable> table,
                    const Eigen::Ref<const Coordinates>& coordinates, const Origin& origin) {
  require(table != nullptr, "angles need a rotary table");
  if (table != table_) table->validate();
  require(coordinates.cols() == table->axes(), "positions have {} columns, but the rotary table has {} axes",
          coordinates.cols(), table->axes());
  require(coordinates.allFinite(), "positions must be finite");
  require(origin.cursors.empty() || std::ssize(origin.cursors) == coordinates.rows(),
          "there are {} cursors for {} tokens", origin.cursors.size(), coordinates.rows());

  const Index columns = table->frequencies.cols();
  table_ = std::move(table);
  tokens_ = coordinates.rows();
  fingerprint_ = origin.fingerprint;
  cursors_.assign(origin.cursors.begin(), origin.cursors.end());
  coordinates_.resize(coordinates.size());
  Eigen::Map<Coordinates>(coordinates_.data(), tokens_, table_->axes()) = coordinates;
  cos_sin_.resize(2 * tokens_ * columns);
  for (Index token = 0; token < tokens_; ++token) {
    for (Index column = 0; column < columns; ++column) {
      const double angle = coordinates.row(token).dot(table_->frequencies.col(column));
      cos_sin_[2 * token * columns + column] = static_cast<float>(table_->gain * std::cos(angle));
      cos_sin_[(2 * token + 1) * columns + column] = static_cast<float>(table_->gain * std::sin(angle));
    }
  }
}

std::span<const float> Angles::cos_sin(Index token) const {
  const Index size = 2 * table_->frequencies.cols();
  return std::span(cos_sin_).subspan(token * size, size);
}

}  // namespace polyrope
