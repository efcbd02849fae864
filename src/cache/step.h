#pragma once

#include "attention/schedule.h"
#include "cache/state.h"

namespace polyrope {

/// One sequence's new tokens going into one layer. All work is on a draft, so the cache changes only in
/// commit(), which cannot fail.
class Step {
 public:
  /// Checks the call. `in` and `results` are this sequence's share.
  Step(Runtime& runtime, const Qkv& in, const BatchEntry& entry, const Results& results,
       const AttendOptions& options);

  void append();
  /// Plans attention over the draft. This object must then stay where it is until the schedule has run.
  void plan(Schedule& schedule);
  void commit() noexcept;

 private:
  Queries make_queries(const BatchEntry& entry, const Results& results, const AttendOptions& options) const;
  void store_under_present_table();
  const Angles& angles_as_stored();
  bool list_blocks();
  void measure_shifts();
  void plan_rerotation();

  Runtime& runtime_;
  Qkv in_;
  KvCache::State& cache_;
  Layer& layer_;
  /// The slots of the new tokens.
  Span slots_;
  const Angles& angles_;
  const std::optional<Norm>& key_norm_;
  Queries queries_;
  std::shared_ptr<const RotaryTable> stored_table_;
  bool table_has_changed_ = angles_.table() != *stored_table_;
  Runs draft_;
  /// The runs, cut where segments of the mask meet and joined where they can be: the blocks of each head in
  /// turn, and the first run of each block.
  std::pmr::vector<KeyBlock> blocks_;
  std::pmr::vector<const Run*> run_of_block_;
  PrepareBlock rerotate_;
};

}  // namespace polyrope
