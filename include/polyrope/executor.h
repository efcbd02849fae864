#pragma once

#include <functional>
#include <memory>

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

/// For a host that enters an operation on each of its threads with (thread index, thread count), as ggml
/// does. It starts no threads of its own, and outside enter() all tasks run on the caller.
class TeamExecutor : public Executor {
 public:
  /// `threads` is the most that will ever enter together.
  explicit TeamExecutor(int threads);
  ~TeamExecutor() override;

  /// Every thread of the host must call this once for each operation. The first to arrive runs `work`, and
  /// the others take tasks from the calls that it makes. All return once it is done; only the first rethrows
  /// its exception. No barrier is needed, unless the count changes between two operations.
  void enter(int thread, int threads, const std::function<void()>& work);

  int threads() const override;
  void run(Index count, const Task& task) override;

 private:
  struct Team;

  std::unique_ptr<Team> team_;
};

}  // namespace polyrope
