// Attention over keys that the caller holds. Each segment's keys are packed apart from the others', a few
// heads at a time, or read in place if there are few queries.
#pragma once

#include <memory_resource>
#include <vector>

#include "attention/key_source.h"
#include "attention/schedule.h"

namespace polyrope {

class SourceAttention {
 public:
  explicit SourceAttention(Runtime& runtime)
      : runtime_(runtime), small_(&runtime.lists), others_(&runtime.lists), in_place_(&runtime.lists) {}

  /// Adds one sequence. Both arguments must stay until run(). All sequences have the same number of key
  /// heads.
  void add(Queries& queries, const KeySource& source);
  void run();

 private:
  /// One segment of one sequence.
  struct Job {
    const Queries* queries;
    const KeySource* source;
    Span tokens;
    Span slots;
    Tiling tiling;
    PrepareBlock prepare;

    /// A lone tile is the only reader of its blocks, and so prepares each just before it is used.
    bool has_one_tile() const { return tokens.size() <= tiling.tokens; }
  };

  KeyBlock block_for(const Job& job, Span slots) const;
  void pack(Worker& worker, const Job& job, Index key_head, std::byte* memory, KeyBlock& block) const;
  void pack_in_scratch(Worker& worker, const Job& job, Index key_head, KeyBlock& block) const;
  static kernels::RowPrefetcher rows_of(const Job& job, Index key_head, bool with_keys);
  void attend_head(Worker& worker, const Job& job, Index key_head, kernels::RowPrefetcher& prefetcher) const;
  void attend_alone(std::span<const Job> jobs);
  void attend_together(std::span<Job> jobs);
  void attend_in_place(std::span<Job> jobs);

  Runtime& runtime_;
  Index key_heads_ = 0;
  /// The jobs whose keys are one block of a plain tensor, the other jobs that pack their keys, and the jobs
  /// that read them in place.
  std::pmr::vector<Job> small_;
  std::pmr::vector<Job> others_;
  std::pmr::vector<Job> in_place_;
};

}  // namespace polyrope
