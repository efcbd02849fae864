#pragma once

namespace polyrope::testing {

/// This program's own malloc and calloc count their calls, and can make one of them fail. The counts are
/// volatile because a compiler assumes that malloc touches no variable.
struct Allocations {
  /// On all threads, which includes whatever oneTBB's workers allocate as they start.
  static inline volatile long everywhere = 0;
  /// On this thread.
  static inline thread_local volatile long count = 0;
  /// The value of `count` at which a call on this thread fails. Negative: none does.
  static inline thread_local volatile long failing = -1;
};

}  // namespace polyrope::testing
