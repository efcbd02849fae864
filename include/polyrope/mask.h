#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "polyrope/types.h"

namespace polyrope {

/// The first `sinks` slots and the latest `recent` ones.
struct Window {
  Index recent = 0;
  Index sinks = 0;
};

class DraftTree;

/// Which keys each query sees. Masks count slots, except for a reach. With fewer queries than keys, the
/// queries stand in the last slots. Within a segment, even hidden values must be finite: 0 x NaN is NaN.
class Mask {
 public:
  /// Not stated: as none(), except that a cache refuses it for several new queries.
  Mask() = default;
  /// Every query sees every key.
  static Mask none();
  static Mask causal();
  /// Causal, and of the earlier keys only those in `window`. The query's own slot counts as recent.
  static Mask sliding(Window window);
  /// The fallback for any other pattern: borrows [query, key] bytes, non-zero where the key is seen.
  static Mask dense(std::span<const std::uint8_t> seen);

  /// This mask, except that the tokens within each span also see each other: an image in a causal prompt.
  /// Spans are in order and do not overlap.
  Mask with_bidirectional(std::vector<Span> spans) const;
  /// This mask within each segment, and nothing across them: packed batches, vision windows.
  /// Boundaries (cu_seqlens) rise from 0 to the number of keys. Each segment has its own sinks.
  Mask with_segments(std::vector<Index> boundaries) const;
  /// This mask, with the last slots a tree of draft tokens. Each sees its ancestors and itself, and what it
  /// would see before the tree if they alone followed. `parents` count from the tree's first slot; a root
  /// has -1.
  Mask with_tree(std::span<const Index> parents) const;
  /// This mask, and of its keys only those whose coordinates are within these distances of the query's
  /// (neighbourhood attention). There is one for each axis, ends included, and infinity leaves an axis free.
  Mask with_reach(std::vector<double> distances) const;

  bool stated() const { return stated_; }

 private:
  friend class MaskRows;

  bool stated_ = false;
  bool causal_ = false;
  Window window_;  // recent = 0: no window
  bool dense_ = false;
  std::span<const std::uint8_t> seen_;
  std::vector<Span> bidirectional_;
  std::vector<Index> boundaries_;
  std::shared_ptr<const DraftTree> tree_;
  std::vector<double> reach_;
};

}  // namespace polyrope
