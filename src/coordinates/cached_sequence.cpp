#include "coordinates/cached_sequence.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/require.h"
#include "base/sealed_stream.h"
#include "coordinates/provenance.h"

namespace polyrope {
namespace {

/// What a token's entry in a file says of its segment. The last three are followed by that segment.
enum SegmentMark : Index { kAlone, kSameSegment, kNewImage, kNewVideo, kNewBoxes };

constexpr Index kLargestCount = std::numeric_limits<Index>::max();

void write_grid(SealedWriter& out, const Grid& grid) {
  for (const Index side : {grid.rows, grid.columns, grid.steps}) out.integer(side);
}

Grid read_grid(SealedReader& in) {
  const auto side = [&] { return in.integer("a grid's side", 1, kLargestCount); };
  return {side(), side(), side()};
}

void write_segment(SealedWriter& out, const PlacedSegment& record) {
  if (const auto* image = std::get_if<Segment::Image>(&record.segment.content)) {
    out.integer(kNewImage);
    write_grid(out, image->grid);
  } else if (const auto* video = std::get_if<Segment::Video>(&record.segment.content)) {
    out.integer(kNewVideo);
    write_grid(out, video->grid);
    out.real(video->seconds_per_step);
    out.integer(video->audio_tokens);
    out.list(std::span(video->seconds));
  } else {
    const auto& page = std::get<Segment::Boxes>(record.segment.content);
    out.integer(kNewBoxes);
    out.integer(std::ssize(page.elements));
    for (const TextBox& box : page.elements) {
      for (const double edge : {box.left, box.top, box.right, box.bottom}) out.real(edge);
      out.integer(box.tokens);
      out.integer(box.depth);
    }
    if (out.flag(page.anchor.has_value())) {
      write_grid(out, page.anchor->grid);
      out.real(page.anchor->cursor);
    }
  }
  out.real(record.cursor);
}

Segment read_segment(SealedReader& in, Index mark) {
  if (mark == kNewImage) return image(read_grid(in));
  if (mark == kNewVideo) {
    Segment::Video video{.grid = read_grid(in),
                         .seconds_per_step = in.real(),
                         .audio_tokens = in.integer("audio_tokens", 0, kLargestCount)};
    video.seconds.resize(in.count("the number of a video's times", sizeof(double)));
    in.read(std::span(video.seconds));
    return {std::move(video)};
  }
  Segment::Boxes page;
  page.elements.resize(in.count("the number of boxes", 6 * sizeof(double)));
  for (TextBox& box : page.elements) {
    box = {in.real(),
           in.real(),
           in.real(),
           in.real(),
           in.integer("a box's tokens", 0, kLargestCount),
           static_cast<int>(in.integer("a box's depth", 0, std::numeric_limits<int>::max()))};
  }
  if (in.integer("the mark of an anchor", 0, 1) == 1) page.anchor = {read_grid(in), in.real()};
  return {std::move(page)};
}

}  // namespace

void CachedSequence::append(Sequence& sequence, const Angles& angles, Span tokens) {
  const Origin origin = angles.origin();
  for (Index token = tokens.begin; token < tokens.end; ++token) {
    const auto coordinates = angles.coordinates().row(token);
    const double before = sequence.cursor_;
    const double past = std::max(before, coordinates.maxCoeff() + 1);
    double cursor = origin.cursors.empty() ? past : origin.cursors[token];
    Provenance provenance = origin.provenance.empty()
                                ? Provenance{.start = before, .placed_by = Provenance::kCaller}
                                : origin.provenance[token];
    if (provenance.placed_by == Provenance::kCaller) {
      // A cursor that the token merely inherited from the caller's sequence may be stale.
      if (cursor == provenance.start && provenance.start != before) cursor = past;
      provenance.start = before;
    } else if (token == 0 && !same_position(origin.follows.value_or(provenance.start), before)) {
      provenance.placed_by = Provenance::kCursor;
    }
    sequence.push(coordinates, cursor, std::move(provenance));
  }
}

void CachedSequence::restore_cursor(Sequence& sequence, double cursor) {
  sequence.set_cursor(cursor);
  sequence.cursor_moved_ = false;
}

void CachedSequence::write_provenance(SealedWriter& out, const Sequence& sequence) {
  const Provenance* previous = nullptr;
  for (const Provenance& token : sequence.provenance_) {
    if (!token.segment) {
      out.integer(kAlone);
    } else if (previous != nullptr && in_one_segment(*previous, token)) {
      out.integer(kSameSegment);
    } else {
      write_segment(out, *token.segment);
    }
    if (token.segment) out.integer(token.index);
    out.real(token.start);
    out.integer(token.placed_by);
    previous = &token;
  }
}

void CachedSequence::read_provenance(SealedReader& in, Sequence& sequence) {
  std::shared_ptr<const PlacedSegment> record;
  for (Provenance& token : sequence.provenance_) {
    const Index mark = in.integer("the mark of a segment", kAlone, kNewBoxes);
    require(mark != kSameSegment || record, "it is damaged: a token continues no segment");
    if (mark == kAlone) record.reset();
    if (mark > kSameSegment)
      record = std::make_shared<PlacedSegment>(PlacedSegment{read_segment(in, mark), in.real()});
    token = {.segment = record,
             .index = record ? in.integer("a token's index", 0, kLargestCount) : 0,
             .start = in.real(),
             .placed_by =
                 static_cast<Provenance::PlacedBy>(in.integer("who placed a token", 0, Provenance::kCaller))};
    require(std::isfinite(token.start) && (!record || std::isfinite(record->cursor)),
            "it is damaged: a cursor is not finite");
  }
}

void CachedSequence::infer_provenance(Sequence& sequence) {
  for (Index slot = 0; slot < sequence.tokens(); ++slot) {
    Provenance& token = sequence.provenance_[slot];
    if (lies_as_text(sequence.coordinates().row(slot), token.start))
      token.placed_by = Provenance::kConvention;
  }
}

}  // namespace polyrope
