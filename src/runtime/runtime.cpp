#include "runtime/runtime.h"

#include <atomic>
#include <exception>

#include "base/require.h"
#include "runtime/executors.h"

namespace polyrope {

Runtime::Runtime(const ContextOptions& options)
    : executor_(options.executor ? options.executor : default_executor(thread_count(options.threads))) {
  require(!options.executor || options.threads == 0,
          "threads is {}, but must be left at 0 with an executor, which has its own count", options.threads);
  require(executor_->threads() > 0 && executor_->threads() <= kMaxThreads,
          "the executor has {} threads, but needs at least 1 and at most {}", executor_->threads(),
          kMaxThreads);
  for (int thread = 0; thread < executor_->threads(); ++thread) workers.emplace_back(options.always_onednn);
}

void Runtime::run(Index count, const void* task, ErasedTask call) {
  if (!pauses.call) return run_unpaused(count, task, call);
  using Clock = std::chrono::steady_clock;
  std::atomic<Index> done = 0;
  // Each slice runs at least one task, and passes over those that would start after the pause is due.
  const auto next_unless_due = [&](Worker& worker, Index turn) {
    if (turn == 0 || Clock::now() < pauses.due) call(task, worker, done++);
  };
  while (done < count) {
    if (Clock::now() >= pauses.due) {
      pauses.call();
      pauses.due = Clock::now() + pauses.interval;
    }
    run_unpaused(count - done, &next_unless_due, call_erased<decltype(next_unless_due)>);
  }
}

void Runtime::run_unpaused(Index count, const void* task, ErasedTask call) {
  if (count <= 1 || threads() == 1 || serial_) {
    for (Index index = 0; index < count; ++index) call(task, workers.front(), index);
    return;
  }
  std::atomic_flag failed;
  std::exception_ptr failure;
  const auto guarded = [&](int thread, Index index) noexcept {
    try {
      require(thread >= 0 && thread < threads(),
              "the executor runs a task as thread {}, but its threads are from 0 to {}", thread,
              threads() - 1);
      if (!failed.test(std::memory_order_relaxed)) call(task, workers[thread], index);
    } catch (...) {
      if (!failed.test_and_set()) failure = std::current_exception();
    }
  };
  executor_->run(count, std::cref(guarded));  // a std::function holds a reference without allocating
  if (failure) std::rethrow_exception(failure);
}

}  // namespace polyrope
