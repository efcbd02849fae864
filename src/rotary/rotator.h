#pragma once

#include <memory_resource>
#include <optional>
#include <string_view>
#include <vector>

#include "kernels/rope.h"
#include "polyrope/angles.h"
#include "polyrope/norm.h"
#include "polyrope/view.h"

namespace polyrope {

/// Where the frequencies of head `head` of `heads` begin among a table's columns.
inline Index first_table_column(const RotaryTable& table, Index head, Index heads) {
  return head * table.heads() / heads * std::ssize(table.pairs);
}

/// Borrowed angles, with their table's pairs gathered into runs for the kernels.
class Rotator {
 public:
  /// With a norm, rows that are copied through it are normalized first.
  Rotator(const Angles& angles, std::pmr::memory_resource* memory, const std::optional<Norm>& norm = {});
  /// For keys that these angles' table has rotated already.
  static Rotator none(const Angles& angles, std::pmr::memory_resource* memory) {
    Rotator rotator(angles, memory);
    rotator.pair_runs_.clear();
    return rotator;
  }

  const Angles& angles() const { return *angles_; }
  bool changes_nothing() const { return pair_runs_.empty() && !norm_; }

  /// Rotates rows that are consecutive tokens from `token` on, in head `head` of `heads`.
  kernels::RotationArgs forward(Index token, Index head, Index heads) const;
  /// Rotates all rows by the angles of one token, as for that token's heads.
  kernels::RotationArgs of_token(Index token, Index head, Index heads) const {
    kernels::RotationArgs rotation = forward(token, head, heads);
    rotation.stride = 0;
    return rotation;
  }
  /// The transpose of forward(), which takes a gradient back through it.
  kernels::RotationArgs transposed(Index token, Index head, Index heads) const {
    kernels::RotationArgs rotation = forward(token, head, heads);
    rotation.sin_factor = -1;
    return rotation;
  }
  /// Rotates all rows back by the angles of one token, and multiplies them by `gain` in place of the table's.
  kernels::RotationArgs backward(Index token, Index head, Index heads, double gain) const;

 private:
  const Angles* angles_;
  std::pmr::vector<kernels::PairRun> pair_runs_;
  std::optional<kernels::NormArgs> norm_;
};

/// Angles that rotate nothing, for tokens that have no positions.
Angles no_rotation(Index head_dim, Index tokens);

/// In latent attention a key's first channels are its value too. Throws if the table or a norm changes them.
void require_latent_unchanged(const RotaryTable& table, Index channels, bool normalized);

/// Throws unless `angles` has a row for each token of `x` and its table fits the heads.
void require_angles_for(const Angles& angles, ConstView x, std::string_view name);

}  // namespace polyrope
