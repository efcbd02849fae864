#pragma once

#include <span>

#include "kernels/panels.h"

namespace polyrope::kernels {

struct GemmArgs;

/// Two rows of packed keys that rotate together.
struct RowPair {
  int first;
  int second;
};

/// Rotates packed keys as they are read, each by angles of its own.
struct RerotationArgs {
  std::span<const RowPair> pairs;
  /// The rows that are in no pair.
  std::span<const int> unpaired;
  /// f32, with a column for each key from `first_column` on. From `first_row` on it has a row of cosines and
  /// then one of sines for each pair.
  Panels cos_sin;
  Index first_row = 0;
  Index first_column = 0;
  /// What has been subtracted from the keys, or null. It is added back before they rotate.
  const float* centre = nullptr;
};

/// Copies some columns of keys, in whole groups, to the same columns of f32 panels, with the centre
/// subtracted again.
void rerotate_keys(const Panels& from, Span columns, const RerotationArgs& rerotation, const Panels& to);

/// The product of f32 queries and whole keys, centre included, that are rotated in registers. It beats a copy
/// up to kFusedRerotationRows queries.
void rerotating_gemm(const GemmArgs& args);
inline constexpr Index kFusedRerotationRows = 8;

}  // namespace polyrope::kernels
