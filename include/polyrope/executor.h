#pragma once

#include <functional>

#include "polyrope/types.h"

namespace polyrope {

/// The threads that a Context's work runs on. Implement it to use a pool of your own.
class Executor {
 public:
  /// `thread` is below threads(), and no two calls that overlap in time have the same one. It never throws.
  using Task = std::function<void(int thread, Index index)>;

  virtual ~Executor() = default;

  /// The most tasks that run at once. It does not change.
  virtual int threads() const = 0;

  /// Calls `task` once for each index in [0, count), and returns when all of those calls have. Any threads
  /// may make them in any order, but the longest tasks have the lowest indices, so rising order is fastest.
  virtual void run(Index count, const Task& task) = 0;
};

}  // namespace polyrope
