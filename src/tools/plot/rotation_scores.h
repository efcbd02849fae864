#pragma once

#include <vector>

#include "polyrope/convention.h"
#include "polyrope/rotate.h"

namespace polyrope::cli {

/// The score that rotation alone gives: that of a vector of ones at row `query` of `places` against the same
/// vector at each row, as a share of its score against itself. Where heads differ, it is their mean.
inline std::vector<double> rotation_scores(const Convention& convention, const TableOptions& options,
                                           const Eigen::Ref<const Coordinates>& places, Index query) {
  const Angles angles = convention.angles(places, options);
  const Index heads = angles.table().heads();
  TokenMatrix<> vectors = TokenMatrix<>::Ones(places.rows(), heads * angles.table().head_dim);
  Context cpu({.threads = 1});
  rotate(cpu, angles, {vectors, heads});
  std::vector<double> scores;
  for (const auto& key : vectors.rowwise())
    scores.push_back(vectors.row(query).dot(key) / vectors.row(query).squaredNorm());
  return scores;
}

}  // namespace polyrope::cli
