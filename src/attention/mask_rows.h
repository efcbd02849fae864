#pragma once

#include <cstdint>
#include <span>

#include "polyrope/mask.h"

namespace polyrope {

/// The slots that one query sees: two intervals, the first before the second.
struct Visible {
  Span sinks;
  Span recent;
  /// Under a dense mask, a byte for each slot further decides.
  const std::uint8_t* seen = nullptr;
};

/// A borrowed mask, applied to a number of queries and keys.
class MaskRows {
 public:
  /// Throws if the mask does not fit these counts.
  MaskRows(const Mask& mask, Index queries, Index keys);

  bool causal() const { return mask_->causal_; }
  bool hides_the_future() const { return causal() && mask_->bidirectional_.empty(); }
  Index slot_of(Index query) const { return query + keys_ - queries_; }
  /// Fills memory that has write_slot for each of the queries.
  void visible(Span queries, std::span<Visible> to) const;

  Index segments() const;
  Span keys_of_segment(Index segment) const;
  Span queries_of_segment(Index segment) const;

 private:
  Visible visible(Index query, Span segment) const;

  const Mask* mask_;
  Index queries_;
  Index keys_;
};

}  // namespace polyrope
