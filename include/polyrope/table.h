#pragma once

#include <string>
#include <vector>

#include "polyrope/eigen.h"
#include "polyrope/types.h"

namespace polyrope {

/// Two channels that rotate together: y[first] = x[first] cos - x[second] sin.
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

/// What a model does to its attention scores. attend() follows it; rotation does not read it.
struct ScoreRule {
  /// Multiplies the default scale, 1 / sqrt(channels).
  double gain = 1;
  /// Soft-capping: a scaled score s becomes cap tanh(s / cap). 0: none.
  double cap = 0;
  /// A setting of the config that changes scores in a way that attend() cannot follow, and so refuses.
  std::string unsupported;

  bool operator==(const ScoreRule&) const = default;
};

/// All that the kernels know of a model: angles = coordinates x frequencies.
/// Convention::table() makes one, with its scaling applied.
struct RotaryTable {
  int head_dim = 0;
  /// Channels in no pair pass through. A layer without rotation has no pairs.
  std::vector<ChannelPair> pairs;
  /// inv_freq, in radians per unit: a row for each axis and a column for each pair. With a table per head,
  /// each head's columns follow the last's.
  Eigen::MatrixXd frequencies;
  /// Multiplies the rotated channels of queries and keys.
  double gain = 1;
  QueryGain query_gain;
  ScoreRule scores;

  Index axes() const { return frequencies.rows(); }
  /// The number of per-head tables. Each serves an equal run of a tensor's heads.
  Index heads() const { return pairs.empty() ? 1 : frequencies.cols() / std::ssize(pairs); }

  /// Throws unless the pairs are disjoint and inside the head, and every number is finite.
  void validate() const;
  /// Whether the two rotate alike. `scores` plays no part.
  bool operator==(const RotaryTable& other) const;
};

}  // namespace polyrope
