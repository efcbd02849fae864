// A parallel_for for every run costs 1 microsecond more than an OpenMP region, and 17 more once oneTBB's
// workers have gone to sleep, which they do within 0.1 ms. That shows in decode. So a worker is borrowed as a
// helper that stays for as long as runs keep coming.
#include <hwy/cache_control.h>
#include <omp.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "base/buffer.h"
#include "runtime/executors.h"

namespace polyrope {
namespace {

using Clock = std::chrono::steady_clock;

/// How long an idle helper waits for another run. It yields its core all the while.
constexpr std::chrono::microseconds kHelperPatience{1000};
/// How long the caller spins for the tasks that helpers still hold, before it sleeps.
constexpr std::chrono::microseconds kCallerPatience{200};

/// The tasks of the current run. Helpers share it with the executor, which they may outlive.
class TaskBoard {
 public:
  explicit TaskBoard(int threads) : taken_(threads) {}

  /// Sends the idle helpers of other executors back to oneTBB, which may have no other workers.
  void take_precedence() const {
    if (latest_.load(std::memory_order_relaxed) != this) latest_ = this;
  }

  /// Posts the tasks, takes part in them as thread 0, and returns once they are done.
  void run(Index count, const Executor::Task& task) {
    count_ = count;
    task_ = &task;
    unfinished_.store(count, std::memory_order_relaxed);
    unclaimed_.store(count, std::memory_order_release);
    run_unclaimed(0);
    if (unfinished_ == 0) return;
    const auto deadline = Clock::now() + kCallerPatience;
    while (unfinished_ != 0 && Clock::now() < deadline) hwy::Pause();
    for (Index left = unfinished_; left != 0; left = unfinished_) unfinished_.wait(left);
  }

  /// Runs tasks as they come. Returns once it has been idle for a while, or another board has taken
  /// precedence.
  void help() {
    // Thread 0 is the caller. If no other number is free, a helper that was leaving has taken tasks after
    // all.
    int thread = 1;
    while (thread < std::ssize(taken_) && taken_[thread].exchange(true)) ++thread;
    if (thread == std::ssize(taken_)) {
      --helpers;
      return;
    }
    for (auto deadline = Clock::now() + kHelperPatience;; std::this_thread::yield()) {
      if (run_unclaimed(thread)) {
        deadline = Clock::now() + kHelperPatience;
      } else if (Clock::now() > deadline || latest_.load(std::memory_order_relaxed) != this) {
        break;
      }
    }
    // A run that began just now has counted on this helper.
    --helpers;
    run_unclaimed(thread);
    taken_[thread] = false;
  }

  /// Those at work or waiting, and those that oneTBB has yet to start.
  std::atomic<int> helpers = 0;

 private:
  /// A run cannot end while one of its tasks is claimed, so task_ and count_ are read only after a claim.
  bool run_unclaimed(int thread) {
    if (unclaimed_.load(std::memory_order_relaxed) <= 0) return false;
    Index done = 0;
    for (Index left = unclaimed_--; left > 0; left = unclaimed_--, ++done) (*task_)(thread, count_ - left);
    if (done > 0 && unfinished_.fetch_sub(done) == done && thread != 0) unfinished_.notify_one();
    return true;
  }

  static inline std::atomic<const TaskBoard*> latest_ = nullptr;

  /// Which thread numbers are in use.
  std::vector<std::atomic<bool>> taken_;
  alignas(kCacheLine) std::atomic<Index> unclaimed_ = 0;
  std::atomic<Index> unfinished_ = 0;
  Index count_ = 0;
  const Executor::Task* task_ = nullptr;
};

/// All executors share one arena, since oneTBB never frees an arena that is closed with a task still waiting.
struct SharedArena {
  /// Guards every use of the arena.
  std::mutex mutex;
  tbb::task_arena arena;
  /// The helpers that oneTBB has yet to start.
  std::atomic<int> waiting = 0;
};

/// Never destroyed, since a static Context may outlive it.
SharedArena& shared_arena() {
  static auto* shared = new SharedArena;
  return *shared;
}

class TbbExecutor : public Executor {
 public:
  explicit TbbExecutor(int threads)
      : threads_(threads),
        usable_threads_(std::min(threads, static_cast<int>(tbb::global_control::active_value(
                                              tbb::global_control::max_allowed_parallelism)))) {}

  int threads() const override { return threads_; }

  void run(Index count, const Task& task) override {
    // Inside the caller's own OpenMP region, the cores are taken already.
    if (omp_in_parallel() != 0 && omp_get_active_level() >= omp_get_max_active_levels()) {
      for (Index index = 0; index < count; ++index) task(0, index);
      return;
    }
    board_->take_precedence();
    recruit(std::min<Index>(count, usable_threads_) - 1);
    board_->run(count, task);
  }

 private:
  void recruit(Index helpers) {
    for (Index missing = helpers - board_->helpers; missing > 0; --missing) {
      SharedArena& shared = shared_arena();
      const std::lock_guard lock(shared.mutex);
      shared.arena.enqueue([&shared, board = board_] {
        --shared.waiting;
        board->help();
      });
      ++shared.waiting;
      ++board_->helpers;
    }
  }

  int threads_;
  int usable_threads_;
  std::shared_ptr<TaskBoard> board_ = std::make_shared<TaskBoard>(usable_threads_);
};

}  // namespace

std::shared_ptr<Executor> tbb_executor(int threads) { return std::make_shared<TbbExecutor>(threads); }

void stop_tbb_workers() {
  // oneTBB keeps its workers while any arena is open. A closed one opens again on its next use.
  SharedArena& shared = shared_arena();
  const std::lock_guard lock(shared.mutex);
  while (shared.waiting > 0) std::this_thread::yield();
  shared.arena.terminate();
  tbb::task_scheduler_handle scheduler(tbb::attach{});
  tbb::finalize(scheduler, std::nothrow);
}

}  // namespace polyrope
