#pragma once

#include <optional>
#include <vector>

#include "polyrope/view.h"
#include "tools/polyrope/engine.h"

namespace polyrope::cli {

/// Nearly every engine forms its angles in f32. Up to this error, in radians, that is no mistake.
inline constexpr double kHarmlessAngleError = 1e-3;

/// How well an engine explains the evidence, from best to worst.
enum class Fit { kWithinRounding, kWithF32Angles, kNone };

/// Where an engine's rotation departs from the evidence by more than rounding.
struct Departure {
  double relative_error = 0;  ///< L2, over the whole tensor
  std::vector<Index> tokens;
  std::vector<Index> heads;
  std::vector<Index> pairs;
  /// Whether channels in no pair were changed.
  bool other_channels = false;
};

/// Queries before and after someone's rotation. Every single value is held to a bound that follows from the
/// tensors' types, so one wrong pair of one token shows.
class Evidence {
 public:
  /// Borrows finite tensors of one shape, and their positions.
  Evidence(ConstView before, ConstView after, const Coordinates& positions, const Engine& model);

  Fit fit(const Engine& engine) const;
  /// `limit` is the worst fit that still counts as agreement. The engine must have a table.
  Departure departure(const Engine& engine, Fit limit) const;

  const Coordinates& positions() const { return positions_; }
  /// The narrowest type that holds the rotated values, which may have been widened to be saved.
  Type precision() const { return precision_; }
  /// The L2 norm of the rotary channels after the rotation, divided by their norm before it.
  double gain() const { return gain_; }

 private:
  /// Calls visit(token, head, pair, squared error, fit) until it returns false. A channel in no pair has no
  /// `pair`.
  template <class Visit>
  void compare(const Engine& engine, const RotaryTable& table, const Visit& visit) const;

  TokenMatrix<> before_;
  TokenMatrix<> after_;
  const Coordinates& positions_;
  Type precision_;
  double tolerance_;  // as a share of a pair's length
  double floor_;      // for values too small to be normal
  double gain_ = 1;
  /// Token indices, sorted by falling error under the correct rotation, so that a wrong guess fails early.
  std::vector<Index> tokens_;
};

}  // namespace polyrope::cli
