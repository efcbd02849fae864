#pragma once

#include <functional>
#include <span>

#include "polyrope/linear.h"

namespace polyrope::vlm {

/// Some rows of f32 activations.
using Rows = Eigen::Ref<TokenMatrix<>>;

inline std::span<const float> values_of(const TokenMatrix<>& matrix) {
  return {matrix.data(), matrix.data() + matrix.size()};
}

/// Calls task(row) for each row of [0, rows), on all threads if there are enough to pay for it.
void for_each_row(Context& cpu, Index rows, const std::function<void(Index)>& task);
void add_rows(Context& cpu, Rows to, const Eigen::Ref<const TokenMatrix<>>& addend);
/// x through one projection, or two.
TokenMatrix<> project(Context& cpu, const Linear& linear, const TokenMatrix<>& x,
                      const Linear* then = nullptr);

}  // namespace polyrope::vlm
