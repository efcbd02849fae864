#include "attention/mask_rows.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "base/arithmetic.h"
#include "base/require.h"
#include "coordinates/draft_tree.h"

namespace polyrope {
namespace {

constexpr float kUnseen = -std::numeric_limits<float>::infinity();

/// Selects by bits, since a branch on an irregular mask is mispredicted half the time.
float unless_hidden(float score, bool seen) {
  const std::uint32_t kept = 0U - static_cast<std::uint32_t>(seen);
  return std::bit_cast<float>((std::bit_cast<std::uint32_t>(score) & kept) |
                              (std::bit_cast<std::uint32_t>(kUnseen) & ~kept));
}

}  // namespace

MaskRows::MaskRows(const Mask& mask, Index queries, Index keys)
    : mask_(&mask),
      queries_(queries),
      keys_(keys),
      first_of_tree_(keys - (mask.tree_ ? mask.tree_->size() : 0)) {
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
    require(clamp(span, {first_of_tree_, keys}).empty(),
            "the bidirectional span [{}, {}) reaches into the tree, which begins at slot {}", span.begin,
            span.end, first_of_tree_);
  }
  require(first_of_tree_ >= 0, "the tree has {} nodes, but there are only {} keys", keys - first_of_tree_,
          keys);
  require(!has_tree() || segment_of(first_of_tree_) == segment_of(keys - 1),
          "the tree of {} nodes crosses a boundary, but must lie in the last segment", keys - first_of_tree_);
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
    return {.recent = segment, .certain = {}};
  }
  if (slot < first_of_tree_) return visible_in_order(slot, segment);

  // Before the tree, a node sees what it would if it followed its ancestors there.
  const DraftTree& tree = *mask_->tree_;
  const Visible as_text = visible_in_order(first_of_tree_ + tree.depth(slot - first_of_tree_), segment);
  const Span before = clamp(as_text.recent, {0, first_of_tree_});
  return {.sinks = clamp(as_text.sinks, {0, first_of_tree_}),
          .recent = {before.begin, tree.parents_come_first() ? slot + 1 : keys_},
          .certain = before};
}

inline Visible MaskRows::visible_in_order(Index slot, Span segment) const {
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

void MaskRows::hide_unseen(float* scores, Index query, const Visible& visible, Span columns,
                           Span live) const {
  const auto score = [&](Index slot) { return scores + (slot - columns.begin); };
  const Span sinks = clamp(visible.sinks, live);
  const Span recent = clamp(visible.recent, {sinks.end, live.end});
  std::fill(score(columns.begin), score(sinks.begin), kUnseen);
  std::fill(score(sinks.end), score(recent.begin), kUnseen);
  std::fill(score(recent.end), score(columns.end), kUnseen);
  if (mask_->dense_) {
    const std::uint8_t* seen = mask_->seen_.data() + query * keys_;
#pragma omp simd
    for (Index slot = recent.begin; slot < recent.end; ++slot)
      *score(slot) = unless_hidden(*score(slot), seen[slot] != 0);
  } else if (slot_of(query) >= first_of_tree_ && recent.end > first_of_tree_) {
    const Span slots{std::max(recent.begin, first_of_tree_), recent.end};
    hide_other_branches(score(slots.begin), slot_of(query) - first_of_tree_, slots);
  }
}

/// `scores` stand for `slots`, which lie in the tree.
void MaskRows::hide_other_branches(float* scores, Index node, Span slots) const {
  const DraftTree& tree = *mask_->tree_;
  const Visible as_text =
      visible_in_order(first_of_tree_ + tree.depth(node), keys_of_segment(segment_of(keys_ - 1)));
  for (Index other = slots.begin - first_of_tree_; other < slots.end - first_of_tree_; ++other, ++scores) {
    const Index slot_as_text = first_of_tree_ + tree.depth(other);
    const bool in_window = slot_as_text >= as_text.recent.begin || slot_as_text < as_text.sinks.end;
    *scores = unless_hidden(*scores, in_window && tree.leads_to(other, node));
  }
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
