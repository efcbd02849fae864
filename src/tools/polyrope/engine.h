#pragma once

#include <optional>

#include "polyrope/convention.h"

namespace polyrope::cli {

/// The steps from positions to cosines and sines whose results an engine rounds to a 16-bit type.
struct Rounding {
  Type type = Type::kF32;
  bool frequencies = false;
  bool positions = false;
  bool angles = false;
  bool cos_sin = false;

  bool operator==(const Rounding&) const = default;
};

/// How the diagnosed engine maps position_ids before it computes angles. The default leaves them as they are.
struct Reading {
  /// For each axis, the column that it reads.
  std::vector<Index> columns;
  /// If set, every axis counts tokens from here instead.
  std::optional<double> count_from;
  double offset = 0;
  double factor = 1;
  bool truncated = false;

  bool operator==(const Reading&) const = default;
};

/// One way to rotate one layer's queries: the model's own, or that with mistakes in it.
struct Engine {
  /// The correct rotation, with no mistake.
  Engine(const Convention& convention, const TableOptions& options);

  /// Nothing if the fields contradict each other, as two mistakes together may.
  std::optional<RotaryTable> table() const;
  Eigen::RowVectorXd position(const Coordinates& given, Index token) const;

  Rotary rotary;
  Scaling scaling;
  Lengths lengths;
  /// Replaces the gain that the scaling gives.
  std::optional<double> gain;
  Reading reading;
  Rounding rounding;
};

inline bool same_rotation(const Engine& a, const Engine& b) {
  return a.reading == b.reading && a.rounding == b.rounding && a.table() == b.table();
}

}  // namespace polyrope::cli
