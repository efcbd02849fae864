#pragma once

#include <array>

#include "base/buffer.h"
#include "kernels/rows.h"

namespace polyrope::kernels {

/// For a loop over rows that lie apart, as one head's do, which the hardware does not prefetch in time.
inline void prefetch_ahead_of(const ConstRows& rows, Index row) {
  constexpr Index kAhead = 8;
  if (rows.stride == rows.width || row + kAhead >= rows.count) return;
  const auto* ahead = static_cast<const std::byte*>(rows.at(row + kAhead));
  for (Index byte = 0; byte < rows.width * size_of(rows.type); byte += kCacheLine)
    __builtin_prefetch(ahead + byte);
}

/// Prefetches the rows of the tensors that a thread reads next. A matrix product calls it between its
/// microtiles, so that the wait for memory overlaps the arithmetic.
class RowPrefetcher {
 public:
  using Tensors = std::array<ConstRows, 4>;

  explicit RowPrefetcher(const Tensors& tensors) : tensors_(tensors) {}

  /// Fetches three rows after a microtile of 8 SIMD lanes, and more after a larger one.
  void fetch_some(Index lanes) {
    const Index count = lanes > 8 ? 8 : 3;
    for (Index fetched = 0; fetched < count && tensor_ < tensors_.size(); ++fetched) {
      const ConstRows& rows = tensors_[tensor_];
      const auto* row = static_cast<const std::byte*>(rows.at(row_));
      for (Index byte = 0; byte < rows.width * size_of(rows.type); byte += kCacheLine) {
        __builtin_prefetch(row + byte, 0, 2);
      }
      if (++row_ < rows.count) continue;
      row_ = 0;
      ++tensor_;
    }
  }

 private:
  Tensors tensors_;
  std::size_t tensor_ = 0;
  Index row_ = 0;
};

}  // namespace polyrope::kernels
