#pragma once

#include <cstdint>
#include <span>

#include "polyrope/mask.h"

namespace polyrope {

/// The slots that one query sees: the attention sinks at the start, and a later interval.
struct Visible {
  Span sinks;
  Span recent;
  /// Under a dense mask, a slot must also have a non-zero byte here.
  const std::uint8_t* seen = nullptr;
};

/// A borrowed mask, applied to a number of queries and keys.
class MaskRows {
 public:
  /// Throws if the mask does not fit these counts.
  MaskRows(const Mask& mask, Index queries, Index keys);

  bool causal() const { return mask_->causal_; }
  bool hides_the_future() const { return causal() && mask_->bidirectional_.empty(); }
  Index keys() const { return keys_; }
  Index slot_of(Index query) const { return query + keys_ - queries_; }
  /// Writes what each query sees to `to`, which may be uninitialised memory.
  void visible(Span queries, std::span<Visible> to) const;

  Index segments() const;
  /// A slot before the first counts as being in the first segment.
  Index segment_of(Index slot) const;
  Span keys_of_segment(Index segment) const;
  Span queries_of_segment(Index segment) const;

 private:
  Visible visible(Index query, Span segment) const;

  const Mask* mask_;
  Index queries_;
  Index keys_;
};

}  // namespace polyrope
