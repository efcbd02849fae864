#pragma once

#include <vector>

#include "polyrope/eigen.h"
#include "polyrope/types.h"

namespace polyrope {

/// Two channels that turn together: y[first] = x[first] cos - x[second] sin.
struct ChannelPair {
  int first = 0;
  int second = 0;

  bool operator==(const ChannelPair&) const = default;
};

/// Attention multiplies a query at position p, on the first axis, by 1 + beta ln(1 + floor((p + offset) /
/// period)).
struct QueryGain {
  double beta = 0;
  double period = 1;
  double offset = 0;

  bool operator==(const QueryGain&) const = default;
};

/// All that the kernels know of a model: angles = coordinates x frequencies.
/// Convention::table() makes one, with its scaling applied.
struct RotaryTable {
  int head_dim = 0;
  /// Channels in no pair pass through. A layer without rotation has no pairs.
  std::vector<ChannelPair> pairs;
  /// Radians per unit: one row an axis, one column a pair. With a table per head, one run of columns a head.
  Eigen::MatrixXd frequencies;
  /// Multiplies the rotated channels of queries and keys.
  double gain = 1;
  QueryGain query_gain;

  Index axes() const { return frequencies.rows(); }
  /// A tensor's heads are dealt to this many tables in equal runs.
  Index heads() const { return pairs.empty() ? 1 : frequencies.cols() / std::ssize(pairs); }

  /// Throws unless the pairs are disjoint and inside the head, and every number is finite.
  void validate() const;
  bool operator==(const RotaryTable& other) const;
};

}  // namespace polyrope
