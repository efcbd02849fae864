#pragma once

#include <atomic>

#include "kernels/quant/quantized_b.h"

namespace polyrope::kernels {

/// Holds the quantized form of a matrix that many tiles multiply. The first tile to need it makes it.
class QuantCache {
 public:
  /// Only these rows and columns of the matrix hold data.
  QuantCache(QuantScheme scheme, Role role, const Panels& b, Span rows, Span columns)
      : quantized_(QuantizedB::layout(scheme, role, b.depth, b.width)), rows_(rows), columns_(columns) {}

  Index bytes() const { return quantized_.bytes(); }
  void place(std::byte* memory) { quantized_.words.data = memory; }
  QuantScheme scheme() const { return quantized_.scheme; }
  Span rows() const { return rows_; }
  const std::byte* memory() const { return quantized_.words.data; }

  /// Any thread may call this. Rather than wait for another thread, it makes the same integers in `spare`.
  QuantizedB get(const Panels& b, Buffer& spare, Buffer& scratch) {
    const std::atomic_ref state(state_);
    State found = state.load(std::memory_order_acquire);
    if (found == kReady) return quantized_;
    const bool mine = found == kEmpty && state.compare_exchange_strong(found, kClaimed);
    const QuantizedB result = mine ? quantized_ : quantized_.at(spare.reserve(bytes()));
    quantize_b(b, rows_, columns_, result, columns_.begin, scratch);
    if (mine) state.store(kReady, std::memory_order_release);
    return result;
  }

 private:
  enum State { kEmpty, kClaimed, kReady };

  QuantizedB quantized_;
  Span rows_;
  Span columns_;
  State state_ = kEmpty;
};

}  // namespace polyrope::kernels
