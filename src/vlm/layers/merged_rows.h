#pragma once

#include <span>
#include <vector>

#include "polyrope/tower.h"
#include "vlm/layers/rows.h"

namespace polyrope::vlm {

/// Token merging for a vision encoder, after ToMe (Bolya et al., 2023). Each group of patches goes through
/// the blocks as one row, at its members' mean position. Each member then gets that row's residual update, so
/// the language model still reads every token.
class MergedRows {
 public:
  /// `groups` is from group_patches(), or empty for a row a patch. The matrices below have their patches in
  /// the order of `windows`.
  MergedRows(std::span<const Index> groups, const Windows& windows);

  /// Windows::boundaries, counted in rows.
  const std::vector<Index>& boundaries() const { return boundaries_; }
  /// ln(members) for each row, so that a key draws as much attention as its members would have.
  std::span<const float> key_bias() const { return key_bias_; }

  Coordinates mean_coordinates(const Coordinates& patches) const;
  /// Returns each group's mean, and keeps what its members differ from it by.
  TokenMatrix<> merge(Context& cpu, TokenMatrix<> patches);
  /// A row for each patch again.
  TokenMatrix<> unmerge(Context& cpu, const TokenMatrix<>& rows) const;

 private:
  bool is_identity() const { return row_of_.empty(); }
  template <class Matrix>
  Matrix mean_of(const Matrix& patches) const;

  std::vector<Index> row_of_;
  std::vector<Index> members_;
  std::vector<Index> boundaries_;
  std::vector<float> key_bias_;
  TokenMatrix<> offsets_;
};

}  // namespace polyrope::vlm
