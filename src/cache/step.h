#pragma once

#include <optional>

#include "attention/schedule.h"
#include "cache/state.h"

namespace polyrope {

/// One sequence's new tokens going into one layer. All work is on a draft, so the cache changes only in
/// commit(), which cannot fail.
class Step {
 public:
  /// Checks the call. `in` and `results` are this sequence's share.
  Step(Runtime& cpu, const Qkv& in, const BatchEntry& entry, const Results& results,
       const AttendOptions& options);

  void append();
  /// Plans attention over the draft. This object must then stay where it is until the schedule has run.
  void plan(Schedule& schedule);
  void commit() noexcept;

 private:
  const Angles& angles_as_stored();
  void list_blocks();
  void measure_shifts();
  void retune_keys();

  Runtime& cpu_;
  Qkv in_;
  const Angles& angles_;
  KvCache::State& cache_;
  Layer& layer_;
  /// The slots of the new tokens.
  Span slots_;
  Queries queries_;
  std::shared_ptr<const RotaryTable> stored_table_;
  Runs draft_;
  /// One for each head and run.
  std::pmr::vector<KeyBlock> blocks_;
  Buffer retuned_keys_;
};

}  // namespace polyrope
