#include "coordinates/gap.h"

#include <algorithm>
#include <utility>

#include "base/require.h"

namespace polyrope {
namespace {

/// Whether every image and video starts at the cursor on the first axis and moves with it on all axes.
bool moves_as_text(const Placement& placement) {
  const auto plain = [](const GridPlacement& rule) {
    return (rule.rule == Rule::kGrid || rule.rule == Rule::kFlat) && rule.stride == 1;
  };
  return plain(placement.image) && plain(placement.video);
}

void drop_steps(Segment::Video& video, Span steps) {
  video.grid.steps -= steps.size();
  if (video.seconds.empty()) return;
  video.seconds.erase(video.seconds.begin() + steps.begin, video.seconds.begin() + steps.end);
}

}  // namespace

GapCloser::GapCloser(const Sequence& sequence, Span removed)
    : old_(sequence), removed_(removed), axes_(sequence.convention().axes()), new_(sequence) {}

Sequence GapCloser::close() && {
  Span slots = segment_at(removed_.begin);
  new_.truncate(slots.begin);
  for (;; slots = segment_at(slots.end)) {
    const Index first_kept = is_removed(slots.begin) ? removed_.end : slots.begin;
    const PlacedSegment* record = old_.provenance_[slots.begin].segment.get();
    const bool is_image =
        record != nullptr && std::holds_alternative<Segment::Image>(record->segment.content);
    if (first_kept >= slots.end) {
      if (is_image) images_[record->cursor] = std::nullopt;
    } else if (const double distance = distance_for(slots, first_kept); record == nullptr) {
      move_token(first_kept, distance);
    } else {
      if (is_image) images_[record->cursor] = record->cursor + distance;
      place_again(slots, distance);
    }
    if (slots.end == old_.tokens()) break;
  }
  if (removed_.end < old_.tokens()) {
    if (old_.cursor_ != old_.cursors_.back()) new_.cursor_ = old_.cursor_ + whole_distance_;
    new_.cursor_moved_ = old_.cursor_moved_;
  }
  return std::move(new_);
}

/// The slots of the segment that holds a slot. A token that stands alone is a segment of its own.
Span GapCloser::segment_at(Index slot) const {
  const std::vector<Provenance>& tokens = old_.provenance_;
  Span slots{slot, slot + 1};
  while (slots.begin > 0 && in_one_segment(tokens[slots.begin - 1], tokens[slots.begin])) --slots.begin;
  while (slots.end < old_.tokens() && in_one_segment(tokens[slots.end - 1], tokens[slots.end])) ++slots.end;
  return slots;
}

/// The cursor at which a token's segment starts. Tokens that the caller placed have none, so the smallest
/// first-axis coordinate of their run stands in.
double GapCloser::start_of(Index slot) const {
  Index end = slot;
  while (end < old_.tokens() && old_.provenance_[end].placed_by == Provenance::kCaller) ++end;
  if (end == slot) return old_.provenance_[slot].start;
  return old_.coordinates().col(0).segment(slot, end - slot).minCoeff();
}

/// How far the start of a segment moves.
double GapCloser::distance_for(Span slots, Index first_kept) const {
  if (slots.begin < removed_.begin) return 0;
  if (slots.begin <= removed_.end) return new_.cursor() - start_of(first_kept);
  const bool adjoins = same_position(old_.provenance_[slots.begin].start, old_.cursors_[slots.begin - 1]);
  return adjoins ? cursor_distance_ : whole_distance_;
}

void GapCloser::move_token(Index slot, double distance) {
  Provenance token = old_.provenance_[slot];
  require(token.placed_by != Provenance::kCaller || distance == 0 ||
              moves_as_text(old_.convention().placement) ||
              lies_as_text(old_.coordinates().row(slot), token.start),
          "cannot close the gap: slot {} was given its coordinates, and under {} they do not tell where it "
          "would lie in the shortened prompt. Add images and videos as segments, or keep the gap and shift "
          "what follows",
          slot, old_.convention().name);
  token.start += distance;
  row_ = old_.coordinates().row(slot).array() + distance;
  new_.push(row_, old_.cursors_[slot] + distance, std::move(token));
  cursor_distance_ = whole_distance_ = distance;
}

/// The steps of a video that the removal leaves without a token.
Span GapCloser::lost_steps(Span slots, Index step_tokens) const {
  const Span cut{std::max(slots.begin, removed_.begin), std::min(slots.end, removed_.end)};
  if (cut.empty()) return {};
  const auto step_of = [&](Index slot) { return old_.provenance_[slot].index / step_tokens; };
  const Span steps{cut.begin == slots.begin ? 0 : step_of(cut.begin - 1) + 1,
                   cut.end == slots.end ? step_of(cut.end - 1) + 1 : step_of(cut.end)};
  return steps.empty() ? Span{} : steps;
}

void GapCloser::follow_screenshot(Anchor& anchor) const {
  const auto image = images_.find(anchor.cursor);
  if (image == images_.end()) return;
  require(image->second.has_value(),
          "cannot close the gap: the boxes after it are anchored to a screenshot in it. Remove the boxes "
          "too, or keep the gap");
  anchor.cursor = *image->second;
}

Placed GapCloser::place_at(const PlacedSegment& record) const {
  // A cache file may state any token limit and any grid, so the memory that placing takes is bounded here.
  const Index limit = std::min(old_.token_limit_, std::max(kDefaultTokenLimit, old_.tokens()));
  return place({old_.convention().placement, axes_, record.cursor, limit}, record.segment);
}

void GapCloser::place_again(Span slots, double distance) {
  const PlacedSegment& record = *old_.provenance_[slots.begin].segment;
  const Placed before = place_at(record);
  // The indices may come from a damaged cache file.
  require(old_.provenance_[slots.end - 1].index < before.coordinates.rows(),
          "cannot close the gap: slot {} lies outside its segment", slots.end - 1);
  const auto moved = std::make_shared<PlacedSegment>(PlacedSegment{record.segment, record.cursor + distance});
  Span lost;  // as indices in the segment
  // Audio runs on through a video's steps, so a video with audio keeps them all.
  if (auto* video = std::get_if<Segment::Video>(&moved->segment.content);
      video != nullptr && video->audio_tokens == 0) {
    const Index step_tokens = before.coordinates.rows() / video->grid.steps;
    const Span steps = lost_steps(slots, step_tokens);
    drop_steps(*video, steps);
    lost = {steps.begin * step_tokens, steps.end * step_tokens};
  }
  if (auto* boxes = std::get_if<Segment::Boxes>(&moved->segment.content); boxes != nullptr && boxes->anchor) {
    follow_screenshot(*boxes->anchor);
  }
  const Placed after = place_at(*moved);

  const bool rigid =
      lost.empty() && same_position((before.coordinates.array() + distance).matrix(), after.coordinates);
  double cursor = old_.provenance_[slots.begin].start + distance;
  for (Index slot = slots.begin; slot < slots.end; ++slot) {
    if (is_removed(slot)) continue;
    Provenance token = old_.provenance_[slot];
    // Keep the offset that Sequence::shift() has added to the token.
    row_ = old_.coordinates().row(slot) - before.coordinates.row(token.index);
    if (token.index >= lost.end) token.index -= lost.size();
    row_ += after.coordinates.row(token.index);
    cursor = rigid ? old_.cursors_[slot] + distance : std::max(cursor, row_.maxCoeff() + 1);
    token.segment = moved;
    token.start += distance;
    new_.push(row_, cursor, std::move(token));
  }

  const double old_cursor = old_.cursors_[slots.end - 1];
  const double shifted = old_.provenance_[slots.end - 1].start - record.cursor;
  const bool is_whole = same_position(old_cursor, before.next + shifted);
  whole_distance_ = after.next - before.next;
  if (is_whole || rigid)
    new_.cursor_ = new_.cursors_.back() = old_cursor + (is_whole ? whole_distance_ : distance);
  cursor_distance_ = new_.cursor_ - old_cursor;
}

}  // namespace polyrope
