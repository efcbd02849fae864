#pragma once

#include <hwy/cache_control.h>

#include <atomic>
#include <chrono>

#include "base/buffer.h"
#include "polyrope/executor.h"

namespace polyrope {

/// The tasks of an executor's current run. One thread posts them, and any others may claim them.
class TaskBoard {
 public:
  /// Posts the tasks, takes part in them, and returns once they are done.
  void run(int thread, Index count, const Executor::Task& task) {
    // How long the caller spins for the tasks that others still hold, before it sleeps.
    constexpr std::chrono::microseconds kPatience{200};
    count_ = count;
    task_ = &task;
    unfinished_.store(count, std::memory_order_relaxed);
    unclaimed_.store(count, std::memory_order_release);
    run_unclaimed(thread);
    if (unfinished_ == 0) return;
    const auto deadline = std::chrono::steady_clock::now() + kPatience;
    while (unfinished_ != 0 && std::chrono::steady_clock::now() < deadline) hwy::Pause();
    for (Index left = unfinished_; left != 0; left = unfinished_) unfinished_.wait(left);
  }

  /// Returns false if there was nothing to claim.
  bool run_unclaimed(int thread) {
    if (unclaimed_.load(std::memory_order_relaxed) <= 0) return false;
    Index done = 0;
    // A run cannot end while one of its tasks is claimed, so task_ and count_ are read only after a claim.
    for (Index left = unclaimed_--; left > 0; left = unclaimed_--, ++done) (*task_)(thread, count_ - left);
    if (done > 0 && unfinished_.fetch_sub(done) == done) unfinished_.notify_one();
    return true;
  }

 private:
  alignas(kCacheLine) std::atomic<Index> unclaimed_ = 0;
  std::atomic<Index> unfinished_ = 0;
  Index count_ = 0;
  const Executor::Task* task_ = nullptr;
};

}  // namespace polyrope
