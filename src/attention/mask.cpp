#include "polyrope/mask.h"

#include <algorithm>
#include <utility>

#include "attention/mask_rows.h"
#include "base/arithmetic.h"
#include "base/require.h"

namespace polyrope {

Mask Mask::none() {
  Mask mask;
  mask.stated_ = true;
  return mask;
}

Mask Mask::causal() {
  Mask mask = none();
  mask.causal_ = true;
  return mask;
}

Mask Mask::sliding(Window window) {
  require(window.recent > 0 && window.sinks >= 0,
          "a sliding window has {} recent slots and {} sinks, but needs at least 1 and 0", window.recent,
          window.sinks);
  Mask mask = causal();
  mask.window_ = window;
  return mask;
}

Mask Mask::dense(std::span<const std::uint8_t> seen) {
  Mask mask = none();
  mask.dense_ = true;
  mask.seen_ = seen;
  return mask;
}

Mask Mask::with_bidirectional(std::vector<Span> spans) const {
  require(!dense_, "a dense mask takes no bidirectional spans: set their bytes instead");
  Index earliest = 0;
  for (const Span span : spans) {
    require(earliest <= span.begin && span.begin <= span.end,
            "the bidirectional span [{}, {}) must run forwards, from slot {} or later", span.begin, span.end,
            earliest);
    earliest = span.end;
  }
  Mask mask = *this;
  mask.stated_ = true;
  mask.bidirectional_ = std::move(spans);
  return mask;
}

Mask Mask::with_segments(std::vector<Index> boundaries) const {
  require(!boundaries.empty() && boundaries.front() == 0, "the boundaries of segments must begin with 0");
  if (const auto fall = std::is_sorted_until(boundaries.begin(), boundaries.end());
      fall != boundaries.end()) {
    fail("the boundaries of segments must rise, but {} follows {}", *fall, *(fall - 1));
  }
  Mask mask = *this;
  mask.stated_ = true;
  mask.boundaries_ = std::move(boundaries);
  return mask;
}

MaskRows::MaskRows(const Mask& mask, Index queries, Index keys)
    : mask_(&mask), queries_(queries), keys_(keys) {
  require(!mask.dense_ || std::ssize(mask.seen_) == queries * keys,
          "the dense mask has {} bytes, but needs {} queries x {} keys", mask.seen_.size(), queries, keys);
  if (!mask.boundaries_.empty()) {
    require(mask.boundaries_.back() == keys, "the boundaries of segments end at {}, but there are {} keys",
            mask.boundaries_.back(), keys);
  }
  for (const Span span : mask.bidirectional_) {
    require(span.end <= keys || span.begin >= keys,
            "the bidirectional span [{}, {}) reaches past the {} keys: its tokens must come in one call",
            span.begin, span.end, keys);
  }
}

void MaskRows::visible(Span queries, std::span<Visible> to) const {
  Span segment;
  for (Index query = queries.begin; query < queries.end; ++query) {
    if (query == queries.begin || slot_of(query) >= segment.end)
      segment = keys_of_segment(segment_of(slot_of(query)));
    new (&to[query - queries.begin]) Visible(visible(query, segment));
  }
}

inline Visible MaskRows::visible(Index query, Span segment) const {
  const Index slot = slot_of(query);
  if (mask_->dense_) {
    const std::uint8_t* seen = mask_->seen_.data() + query * keys_;
    while (!segment.empty() && seen[segment.begin] == 0) ++segment.begin;
    while (!segment.empty() && seen[segment.end - 1] == 0) --segment.end;
    return {.recent = segment, .seen = seen};
  }
  if (!mask_->causal_) return {.recent = segment};

  const Window window = mask_->window_;
  Span recent{window.recent > 0 ? slot + 1 - std::min(window.recent, keys_) : 0, slot + 1};
  const auto& spans = mask_->bidirectional_;
  const auto span = std::partition_point(spans.begin(), spans.end(), [&](Span s) { return s.end <= slot; });
  if (span != spans.end() && span->begin <= slot) recent = hull(recent, *span);
  recent = clamp(recent, segment);
  return {.sinks = {segment.begin, segment.begin + std::min(window.sinks, recent.begin - segment.begin)},
          .recent = recent};
}

Index MaskRows::segments() const { return std::max<Index>(std::ssize(mask_->boundaries_) - 1, 1); }

Index MaskRows::segment_of(Index slot) const {
  if (segments() == 1) return 0;
  const auto inner = std::span(mask_->boundaries_).subspan(1, segments() - 1);
  return std::ranges::upper_bound(inner, slot) - inner.begin();
}

Span MaskRows::keys_of_segment(Index segment) const {
  if (segments() == 1) return {0, keys_};
  return {mask_->boundaries_[segment], mask_->boundaries_[segment + 1]};
}

Span MaskRows::queries_of_segment(Index segment) const {
  Span queries = clamp(moved(keys_of_segment(segment), -slot_of(0)), {0, queries_});
  if (segment == 0) queries.begin = 0;  // with more queries than keys, some stand before slot 0
  return queries;
}

}  // namespace polyrope
