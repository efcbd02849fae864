// The edits of a Sequence. gap.cpp has the one that places tokens again.
#include <algorithm>
#include <limits>

#include "base/require.h"
#include "coordinates/gap.h"
#include "coordinates/provenance.h"
#include "polyrope/sequence.h"

namespace polyrope {

void Sequence::truncate(Index tokens) {
  require_slots({0, tokens});
  if (tokens == this->tokens()) return;
  coordinates_.resize(tokens * axes_);
  cursors_.resize(tokens);
  provenance_.resize(tokens);
  cursor_ = cursor_after(cursors_, tokens);
  cursor_moved_ = false;
}

double Sequence::gap(Span span) const {
  require_slots(span);
  return span.empty() ? 0 : GapCloser(*this, span).close().cursor() - cursor_;
}

void Sequence::remove(Span span, Gap gap) {
  require_slots(span);
  if (gap == Gap::kKeep) return prune({&span, 1});
  if (span.empty()) return;
  const Sequence closed = GapCloser(*this, span).close();
  *this = closed;  // a move would give up the capacity that reserve() has made
}

/// Whether the spans cut into tokens that the caller placed at the end of the sequence, or into branches that
/// the caller opened by going back to an earlier position.
bool Sequence::cuts_draft_tree(std::span<const Span> spans) const {
  const auto first = std::ranges::find(spans, false, &Span::empty);
  const auto by_caller = [&](Index slot) { return provenance_[slot].placed_by != Provenance::kConvention; };
  Index tail = tokens();
  while (tail > 0 && by_caller(tail - 1)) --tail;
  if (std::ranges::any_of(spans, [&](Span span) { return !span.empty() && span.end > tail; })) return true;
  for (Index slot = std::max<Index>(first->begin, 1); slot < tokens(); ++slot) {
    if (provenance_[slot].placed_by == Provenance::kCursor && provenance_[slot].start < cursors_[slot - 1])
      return true;
  }
  return false;
}

void Sequence::prune(std::span<const Span> spans) {
  Index checked = 0;
  for (const Span span : spans) {
    require(checked <= span.begin && span.begin <= span.end && span.end <= tokens(),
            "the slots [{}, {}) must lie in order, from {} to the {} tokens", span.begin, span.end, checked,
            tokens());
    checked = span.end;
  }
  const auto first = std::ranges::find(spans, false, &Span::empty);
  if (first == spans.end()) return;
  const bool tree = !cursor_moved_ && cuts_draft_tree(spans);

  Index kept = first->begin;
  for (auto span = first; span != spans.end(); ++span) {
    const Index end = span + 1 == spans.end() ? tokens() : (span + 1)->begin;
    for (Index slot = span->end; slot < end; ++slot, ++kept) {
      std::copy_n(&coordinates_[slot * axes_], axes_, &coordinates_[kept * axes_]);
      cursors_[kept] = cursors_[slot];
      provenance_[kept] = std::move(provenance_[slot]);
    }
  }
  const double cursor = cursor_;
  const bool cursor_moved = cursor_moved_;
  truncate(kept);
  if (!tree) {
    cursor_ = cursor;
    cursor_moved_ = cursor_moved;
    return;
  }

  // The cursors of the accepted path still count the deeper branches that came before it.
  Index slot = kept;
  while (slot > first->begin && provenance_[slot - 1].placed_by == Provenance::kCaller) --slot;
  cursor_ = cursor_after(cursors_, slot);
  for (; slot < kept; ++slot) {
    provenance_[slot].start = cursor_;
    cursors_[slot] = cursor_ = std::max(cursor_, coordinates().row(slot).maxCoeff() + 1);
  }
}

void Sequence::shift(Index first, const Eigen::Ref<const Eigen::RowVectorXd>& by) {
  require_slots({first, tokens()});
  require(by.size() == axes_, "a shift has {} amounts, but the convention has {} axes", by.size(), axes_);
  Eigen::Map<Coordinates> moved = rows({first, tokens()});
  require(by.allFinite() && (moved.rowwise() + by).allFinite(), "a shift and its result must be finite");

  double old_largest = -std::numeric_limits<double>::infinity();
  double new_largest = old_largest;
  for (Index token = 0; token < moved.rows(); ++token) {
    old_largest = std::max(old_largest, moved.row(token).maxCoeff());
    moved.row(token) += by;
    new_largest = std::max(new_largest, moved.row(token).maxCoeff());
    cursors_[first + token] += new_largest - old_largest;
    provenance_[first + token].start += new_largest - old_largest;
  }
  if (moved.rows() > 0) cursor_ += new_largest - old_largest;
}

}  // namespace polyrope
