#pragma once

#include <cstdint>
#include <span>

#include "polyrope/mask.h"

namespace polyrope {

/// The slots that one query may see: the attention sinks at the start, and a later interval.
struct Visible {
  Span sinks;
  Span recent;
  /// The part of `recent` in which neither a dense mask nor a tree hides anything.
  Span certain = recent;
};

/// A borrowed mask, applied to a number of queries and keys. Its reach is left to Neighbourhood.
class MaskRows {
 public:
  /// Throws if the mask does not fit these counts.
  MaskRows(const Mask& mask, Index queries, Index keys);

  bool causal() const { return mask_->causal_; }
  bool hides_the_future() const { return causal() && mask_->bidirectional_.empty(); }
  bool has_tree() const { return first_of_tree_ < keys_; }
  std::span<const double> reach() const { return mask_->reach_; }
  /// Whether the order of the tokens matters to it.
  bool counts_slots() const { return causal() || mask_->dense_ || has_tree() || segments() > 1; }
  Index keys() const { return keys_; }
  Index slot_of(Index query) const { return query + keys_ - queries_; }
  /// Writes what each query sees to `to`, which may be uninitialised memory.
  void visible(Span queries, std::span<Visible> to) const;
  /// Sets one query's hidden scores to -infinity. The scores stand for the slots `columns`, of which only
  /// `live` hold keys.
  void hide_unseen(float* scores, Index query, const Visible& visible, Span columns, Span live) const;

  Index segments() const;
  /// A slot before the first counts as being in the first segment.
  Index segment_of(Index slot) const;
  Span keys_of_segment(Index segment) const;
  Span queries_of_segment(Index segment) const;

 private:
  Visible visible(Index query, Span segment) const;
  Visible visible_in_order(Index slot, Span segment) const;
  void hide_other_branches(float* scores, Index node, Span slots) const;

  const Mask* mask_;
  Index queries_;
  Index keys_;
  Index first_of_tree_;
};

}  // namespace polyrope
