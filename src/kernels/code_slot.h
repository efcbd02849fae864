#pragma once

#include <atomic>

#include "kernels/codes.h"

namespace polyrope::kernels {

/// Room for the codes of a matrix that many tiles multiply. The first to need them makes them.
class CodeSlot {
 public:
  /// Only these rows and columns of the matrix hold data.
  CodeSlot(Coding coding, Role role, const Panels& b, Span rows, Span columns)
      : codes_(Codes::layout(coding, role, b.depth, b.width)), rows_(rows), columns_(columns) {}

  Index bytes() const { return codes_.bytes(); }
  void place(std::byte* memory) { codes_.words.data = memory; }
  Span rows() const { return rows_; }
  const std::byte* memory() const { return codes_.words.data; }

  /// Any thread may call this. Rather than wait for another, it makes the same codes in `spare`.
  Codes codes_of(const Panels& b, Buffer& spare, Buffer& scratch) {
    const std::atomic_ref state(state_);
    State found = state.load(std::memory_order_acquire);
    if (found == kReady) return codes_;
    const bool mine = found == kEmpty && state.compare_exchange_strong(found, kClaimed);
    const Codes codes = mine ? codes_ : codes_.at(spare.reserve(bytes()));
    encode(b, rows_, columns_, codes, columns_.begin, scratch);
    if (mine) state.store(kReady, std::memory_order_release);
    return codes;
  }

 private:
  enum State { kEmpty, kClaimed, kReady };

  Codes codes_;
  Span rows_;
  Span columns_;
  State state_ = kEmpty;
};

}  // namespace polyrope::kernels
