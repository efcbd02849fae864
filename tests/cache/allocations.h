#pragma once

namespace polyrope::testing {

/// This program's own malloc and calloc count their calls, and can make one of them fail. Use these between
/// calls of the library, while no other thread works. They are volatile because a compiler assumes that
/// malloc touches no variable.
struct Allocations {
  static inline volatile long count = 0;
  /// The value of `count` at which a call fails. Negative: none does.
  static inline volatile long failing = -1;
};

}  // namespace polyrope::testing
