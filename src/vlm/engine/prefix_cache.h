#pragma once

#include <list>

#include "vlm/sequence_state.h"

namespace polyrope::vlm {

/// Prompts that have been read, with their encoded images, for later prompts to start from. The least
/// recently used go first.
class PrefixCache {
 public:
  PrefixCache(Model model, const SessionOptions& options, std::size_t budget)
      : model_(std::move(model)), options_(options), budget_(budget) {}

  /// The tokens to read and the patches to encode that start() would leave.
  Index work_left(const Prompt& prompt, std::span<const Index> pass_ends) const;
  /// A sequence for `prompt` that has as many of its passes and images as are here.
  SequenceState start(const Prompt& prompt, std::span<const Index> pass_ends);
  /// Call it after each of these passes. It keeps a fork of the sequence after the last, or if that could not
  /// be cut back exactly, after a few others.
  void offer(const SequenceState& sequence, std::span<const Index> pass_ends);

  /// Memory that several entries share counts for each.
  std::size_t bytes() const { return bytes_; }

 private:
  struct Entry {
    SequenceState sequence;
    std::vector<Index> pass_ends;
    std::size_t bytes;

    /// The end of the last pass that `next` has too, and can go on from.
    Index shared_with(const Prompt& next, std::span<const Index> next_ends) const;
  };
  struct Match {
    std::list<Entry>::const_iterator entry;
    Index tokens = 0;
  };

  void keep(Entry fresh);
  Match best_match(const Prompt& prompt, std::span<const Index> pass_ends) const;
  EncodedImages images_for(const Prompt& prompt) const;

  Model model_;
  SessionOptions options_;
  std::size_t budget_;
  std::size_t bytes_ = 0;
  std::list<Entry> entries_;  // the most recently used first
};

}  // namespace polyrope::vlm
