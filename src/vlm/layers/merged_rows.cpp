#include "vlm/layers/merged_rows.h"

#include <cmath>

namespace polyrope::vlm {

MergedRows::MergedRows(std::span<const Index> groups, const Windows& windows)
    : boundaries_(windows.boundaries) {
  if (groups.empty()) return;
  // Rows are numbered as their groups first appear, which keeps each window a run of rows.
  const Index each = std::ssize(groups) / std::ssize(windows.order);
  std::vector<Index> row_of_group(groups.size(), -1);
  for (std::size_t window = 1; window < boundaries_.size(); ++window) {
    for (Index at = windows.boundaries[window - 1]; at < windows.boundaries[window]; ++at) {
      Index& row = row_of_group[groups[windows.order[at / each] * each + at % each]];
      if (row < 0) {
        row = std::ssize(members_);
        members_.push_back(0);
      }
      ++members_[row];
      row_of_.push_back(row);
    }
    boundaries_[window] = std::ssize(members_);
  }
  for (const Index members : members_) key_bias_.push_back(std::log(static_cast<float>(members)));
}

template <class Matrix>
Matrix MergedRows::mean_of(const Matrix& patches) const {
  Matrix means = Matrix::Zero(std::ssize(members_), patches.cols());
  for (Index patch = 0; patch < patches.rows(); ++patch) {
    means.row(row_of_[patch]) += patches.row(patch) / members_[row_of_[patch]];
  }
  return means;
}

Coordinates MergedRows::mean_coordinates(const Coordinates& patches) const {
  return is_identity() ? patches : mean_of(patches);
}

TokenMatrix<> MergedRows::merge(Context& cpu, TokenMatrix<> patches) {
  if (is_identity()) return patches;
  TokenMatrix<> means = mean_of(patches);
  offsets_ = std::move(patches);
  for_each_row(cpu, offsets_.rows(), [&](Index patch) { offsets_.row(patch) -= means.row(row_of_[patch]); });
  return means;
}

TokenMatrix<> MergedRows::unmerge(Context& cpu, const TokenMatrix<>& rows) const {
  if (is_identity()) return rows;
  TokenMatrix<> patches(offsets_.rows(), offsets_.cols());
  for_each_row(cpu, patches.rows(),
               [&](Index patch) { patches.row(patch) = offsets_.row(patch) + rows.row(row_of_[patch]); });
  return patches;
}

}  // namespace polyrope::vlm
