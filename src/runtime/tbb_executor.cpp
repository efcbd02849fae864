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
#include <set>
#include <thread>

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
  void help(int thread) {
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

  alignas(kCacheLine) std::atomic<Index> unclaimed_ = 0;
  std::atomic<Index> unfinished_ = 0;
  Index count_ = 0;
  const Executor::Task* task_ = nullptr;
};

struct Registry {
  /// Guards the set, and every use of an arena.
  std::mutex mutex;
  std::set<tbb::task_arena*> arenas;
};

/// Never destroyed, since a static Context may outlive it.
Registry& registry() {
  static auto* all = new Registry;
  return *all;
}

class TbbExecutor : public Executor {
 public:
  // oneTBB prints a warning if an arena asks for more workers than the process may have.
  explicit TbbExecutor(int threads)
      : threads_(threads),
        usable_threads_(std::min(threads, static_cast<int>(tbb::global_control::active_value(
                                              tbb::global_control::max_allowed_parallelism)))),
        arena_(usable_threads_) {
    const std::lock_guard lock(registry().mutex);
    registry().arenas.insert(&arena_);
  }
  ~TbbExecutor() override {
    const std::lock_guard lock(registry().mutex);
    registry().arenas.erase(&arena_);
  }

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
      const std::lock_guard lock(registry().mutex);
      // An arena keeps slot 0 for its owner, so a worker's slot is a thread number of its own.
      arena_.enqueue([board = board_] { board->help(tbb::this_task_arena::current_thread_index()); });
      ++board_->helpers;
    }
  }

  int threads_;
  int usable_threads_;
  tbb::task_arena arena_;
  std::shared_ptr<TaskBoard> board_ = std::make_shared<TaskBoard>();
};

}  // namespace

std::shared_ptr<Executor> tbb_executor(int threads) { return std::make_shared<TbbExecutor>(threads); }

void stop_tbb_workers() {
  // oneTBB keeps its workers while any arena is open. A closed one opens again on its next use.
  const std::lock_guard lock(registry().mutex);
  for (tbb::task_arena* arena : registry().arenas) arena->terminate();
  tbb::task_scheduler_handle scheduler(tbb::attach{});
  tbb::finalize(scheduler, std::nothrow);
}

}  // namespace polyrope
