#pragma once

#include <memory_resource>
#include <vector>

#include "attention/tile.h"
#include "runtime/runtime.h"

namespace polyrope {

/// The packed keys and values of the heads that are in flight together: they should stay in the last-level
/// cache, yet give every thread many tiles.
inline constexpr Index kWaveBytesPerThread = 4 << 20;

/// Cuts attention into tasks and runs them. Where there are few tiles, as in decode, their keys are split
/// too (split-KV, or flash-decoding), and the parts merged in order. The cuts follow from the shapes alone,
/// never from the thread count.
class Schedule {
 public:
  explicit Schedule(Runtime& runtime)
      : runtime_(runtime),
        tasks_(&runtime.lists),
        quantized_(&runtime.lists),
        waves_(&runtime.lists),
        order_(&runtime.lists),
        splits_(&runtime.lists),
        parts_(&runtime.lists) {}

  /// Plans a tile of any size. Its queries and blocks must stay until run().
  void add(const Tile& whole);
  /// Runs all that was added, and forgets it.
  void run();

  Index tasks() const { return std::ssize(tasks_); }

 private:
  struct Task {
    Tile tile;
    /// If the tile has only some of its keys: where in the scratch its results go, in floats.
    std::optional<Index> partial;
    /// Indices into quantized_, whose memory moves as it grows.
    Span quantized;
  };

  /// Tasks whose quantized blocks are in memory together.
  struct Wave {
    Span tasks;
    Span quantized;
    Index bytes = 0;
  };

  void add_quantized(const Tile& whole, std::optional<kernels::QuantScheme> scheme);

  void order(Span tasks);
  void run_task(Worker& worker, Index index);
  Results partial_results(const Task& task) const;

  Runtime& runtime_;
  std::pmr::vector<Task> tasks_;
  std::pmr::vector<QuantizedBlock> quantized_;
  std::pmr::vector<Wave> waves_;
  std::pmr::vector<Index> order_;
  /// The tasks of each tile whose keys are split.
  std::pmr::vector<Span> splits_;
  std::pmr::vector<Partial> parts_;
  Index partial_floats_ = 0;
};

}  // namespace polyrope
