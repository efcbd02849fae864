#pragma once

#include <memory_resource>
#include <vector>

#include "attention/tile.h"

namespace polyrope {

/// The packed keys and values of the heads that are in flight together: they should stay in the last-level
/// cache, yet give every thread many tiles.
inline constexpr Index kWaveBytesPerThread = 4 << 20;

/// Cuts attention into tasks and runs them. Where there are few tiles, as in decode, their keys are split
/// too, and the parts merged in order. The cuts follow from the shapes alone, never from the thread count.
class Schedule {
 public:
  explicit Schedule(Context::State& cpu)
      : cpu_(cpu),
        tasks_(&cpu.lists),
        codes_(&cpu.lists),
        waves_(&cpu.lists),
        order_(&cpu.lists),
        splits_(&cpu.lists),
        parts_(&cpu.lists) {}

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
    /// Of codes_, which moves as it grows.
    Span codes;
  };

  /// Tasks whose codes are in memory together.
  struct Wave {
    Span tasks;
    Span codes;
    Index bytes = 0;
  };

  void add_codes(const Tile& whole, std::optional<kernels::Coding> coding);

  void order(Span tasks);
  void run_task(Worker& worker, Index index);
  Results partial_results(const Task& task) const;

  Context::State& cpu_;
  std::pmr::vector<Task> tasks_;
  std::pmr::vector<BlockCodes> codes_;
  std::pmr::vector<Wave> waves_;
  std::pmr::vector<Index> order_;
  /// The tasks of each tile whose keys are split.
  std::pmr::vector<Span> splits_;
  std::pmr::vector<Partial> parts_;
  Index partial_floats_ = 0;
};

}  // namespace polyrope
