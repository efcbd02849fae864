#pragma once

#include <array>

#include "base/buffer.h"
#include "kernels/rows.h"

namespace polyrope::kernels {

/// Rows that a thread needs next. A product fetches a few between its patches, so that their wait for memory
/// passes behind its arithmetic.
class Upcoming {
 public:
  using Tensors = std::array<ConstRows, 4>;

  Upcoming() = default;
  explicit Upcoming(const Tensors& tensors) : tensors_(tensors), tensor_(0) {}

  /// Three rows after a patch of AVX2's, and more after a larger one.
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
  std::size_t tensor_ = tensors_.size();
  Index row_ = 0;
};

}  // namespace polyrope::kernels
