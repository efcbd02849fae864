#pragma once

#include <memory>
#include <vector>

#include "polyrope/context.h"
#include "runtime/recycler.h"
#include "runtime/slabs.h"
#include "runtime/worker.h"

namespace polyrope {

/// What stands behind a Context: its threads, and all memory that is reused from call to call.
class Runtime {
 public:
  explicit Runtime(const ContextOptions& options);

  static Runtime& of(Context& cpu) { return *cpu.runtime_; }

  Index threads() const { return std::ssize(workers); }
  /// To plan products outside a task. All workers plan alike.
  const kernels::Gemm& gemm() const { return workers.front().gemm; }

  /// Calls `task(worker, index)` for each index in [0, count), which threads claim in rising order. After an
  /// exception no further task starts, and it is rethrown once the others have ended.
  template <class Task>
  void run(Index count, const Task& task) {
    run(count, &task, call_erased<Task>);
  }

  /// While it lives, and if `small`, all tasks run on the calling thread.
  class SerialScope {
   public:
    SerialScope(Runtime& runtime, bool small) : runtime_(runtime) { runtime_.serial_ = small; }
    SerialScope(const SerialScope&) = delete;
    SerialScope& operator=(const SerialScope&) = delete;
    ~SerialScope() { runtime_.serial_ = false; }

   private:
    Runtime& runtime_;
  };

  /// Starts the record behind Context::implementation() afresh.
  void start_call() {
    for (Worker& worker : workers) worker.gemm.start_call();
  }

  std::vector<Worker> workers;
  /// Packed operands that all threads read, their quantized forms, and results that wait to be merged.
  Buffer packed, quantized, partials;
  /// A call's tensors with their tokens in another order.
  Buffer reordered;
  /// For the small lists that plan a call, so that a decode loop allocates nothing.
  Recycler lists;
  /// For the weights of each Linear that is made with this context.
  Slabs weights;
  /// See Context::pause_every().
  struct Pauses {
    std::function<void()> call;
    std::chrono::milliseconds interval;
    std::chrono::steady_clock::time_point due;
  } pauses;

 private:
  using ErasedTask = void (*)(const void*, Worker&, Index);

  template <class Task>
  static void call_erased(const void* task, Worker& worker, Index index) {
    (*static_cast<const Task*>(task))(worker, index);
  }
  void run(Index count, const void* task, ErasedTask call);
  void run_unpaused(Index count, const void* task, ErasedTask call);

  std::shared_ptr<Executor> executor_;
  bool serial_ = false;
};

}  // namespace polyrope
