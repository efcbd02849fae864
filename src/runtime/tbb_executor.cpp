// A parallel_for for every run costs 1 microsecond more than an OpenMP region, and 17 more once oneTBB's
// workers have gone to sleep, which they do within 0.1 ms. That shows in decode. So a worker is borrowed as a
// helper that stays for as long as runs keep coming.
#include <omp.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/executors.h"
#include "runtime/task_board.h"

namespace polyrope {
namespace {

using Clock = std::chrono::steady_clock;

/// How long an idle helper waits for another run. It yields its core all the while.
constexpr std::chrono::microseconds kHelperPatience{1000};

/// A board with the helpers that watch it. They share it with the executor, which they may outlive.
class HelpedBoard : public TaskBoard {
 public:
  explicit HelpedBoard(int threads) : taken_(threads) {}

  /// Sends the idle helpers of other executors back to oneTBB, which may have no other workers.
  void take_precedence() const {
    if (latest_.load(std::memory_order_relaxed) != this) latest_ = this;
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
  static inline std::atomic<const HelpedBoard*> latest_ = nullptr;

  /// Which thread numbers are in use.
  std::vector<std::atomic<bool>> taken_;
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
    board_->run(0, count, task);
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
  std::shared_ptr<HelpedBoard> board_ = std::make_shared<HelpedBoard>(usable_threads_);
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
