#pragma once

#include <functional>
#include <vector>

#include "base/buffer.h"
#include "kernels/multiplier.h"
#include "polyrope/context.h"
#include "runtime/recycler.h"
#include "runtime/slabs.h"

namespace polyrope {

/// What one thread keeps between calls.
struct alignas(kCacheLine) Worker {
  explicit Worker(const ContextOptions& options) : multiplier(options.always_onednn) {}

  kernels::Multiplier multiplier;
  /// One tile's left-hand side, in f32 and in bf16, and its products.
  Buffer rows, narrow_rows, scores, narrow_weights, weighted;
  Buffer softmax, visibility;
  /// The same for ALiBi and relative positions.
  Buffer positions, relative_rows, narrow_relative_rows, relative_scores, narrow_relative_scores;
  /// Keys or values on their way into or out of panels, and panels that no other thread reads.
  Buffer unpacked, packed, codes;

  Index scratch_bytes() const;
};

struct Context::State {
  std::vector<Worker> workers;
  /// Packed operands that all threads read, their codes, and results that wait to be merged.
  Buffer packed, codes, partials;
  /// Recycles the small lists that plan a call, so that a steady loop allocates nothing.
  Recycler lists;
  /// For the Linears that are made with this context.
  Slabs weights;
  /// If set, this is given each run's tasks in place of the threads, to simulate them.
  std::function<void(Index count, const std::function<void(Index)>& task)> stand_in;

  Index threads() const { return std::ssize(workers); }
  /// To ask how products will run: all workers agree.
  const kernels::Multiplier& multiplier() const { return workers.front().multiplier; }

  /// Calls `task(worker, index)` for each index in [0, count), which threads claim in rising order. Rethrows
  /// the first exception once all have stopped.
  template <class Task>
  void run(Index count, const Task& task) {
    run(count, &task, [](const void* erased, Worker& worker, Index index) {
      (*static_cast<const Task*>(erased))(worker, index);
    });
  }

  /// While it lasts, and if `small`, all tasks stay on the calling thread.
  class Alone {
   public:
    Alone(State& cpu, bool small) : cpu_(cpu) { cpu_.alone_ = small; }
    Alone(const Alone&) = delete;
    Alone& operator=(const Alone&) = delete;
    ~Alone() { cpu_.alone_ = false; }

   private:
    State& cpu_;
  };

  /// Starts the record behind Context::implementation() afresh.
  void forget_implementation();

 private:
  void run(Index count, const void* task, void (*call)(const void*, Worker&, Index));

  bool alone_ = false;
};

}  // namespace polyrope
