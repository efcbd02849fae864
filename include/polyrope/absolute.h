#pragma once

// Absolute position embeddings: one row for each token, for the caller to add to its token embeddings.

#include <vector>

#include "polyrope/angles.h"
#include "polyrope/rotary.h"
#include "polyrope/view.h"

namespace polyrope {

/// The sine of each pair's angle in its first channel and the cosine in its second; other channels are 0.
/// The original Transformer's is `{.head_dim = model_width, .pairing = Pairing::kAdjacent}`.
TokenMatrix<> sinusoidal_embeddings(const Rotary& layout, const Eigen::Ref<const Coordinates>& coordinates);

struct LearnedOptions {
  /// The table's entries along each axis, the last axis varying fastest. Empty: one axis.
  std::vector<Index> extents;
  /// Asks for interpolation: along each axis, this many positions are spread over the table, ends aligned.
  std::vector<Index> interpolate_to;
  /// As in PyTorch's interpolate(). False aligns the outer edges of the end positions, not their centres.
  bool align_corners = true;
};

/// Looks positions up in a learned table with one row for each entry. A position past its end is refused, and
/// so, without interpolation, is one between two entries.
TokenMatrix<> learned_embeddings(const Eigen::Ref<const TokenMatrix<>>& table,
                                 const Eigen::Ref<const Coordinates>& coordinates,
                                 const LearnedOptions& options = {});

}  // namespace polyrope
