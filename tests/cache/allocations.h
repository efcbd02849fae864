#pragma once

#include <atomic>

namespace polyrope::testing {

/// This program's own malloc and calloc count their calls, and can make one of them fail.
struct Allocations {
  static inline std::atomic<long> count = 0;
  /// The value of `count` at which a call fails. Negative: none does.
  static inline std::atomic<long> failing = -1;
};

}  // namespace polyrope::testing
