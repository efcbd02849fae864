#include "polyrope/sequence.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "base/bounds.h"
#include "conventions/layers.h"
#include "coordinates/place.h"
#include "coordinates/provenance.h"

namespace polyrope {

namespace {

bool lies_in(const std::vector<double>& values, const double* address) {
  return std::greater_equal()(address, values.data()) && std::less()(address, values.data() + values.size());
}

}  // namespace

struct Sequence::Shared {
  Convention convention;
  std::vector<std::string> axes;
  std::uint64_t fingerprint = 0;
  bool layers_differ = false;
  /// These lists have an entry for each layer group, and last one for the convention's own table.
  std::vector<std::shared_ptr<const RotaryTable>> tables;
  std::vector<bool> depends_on_length;
  /// LongRoPE's one table past the trained length. Null under other scalings.
  std::vector<std::shared_ptr<const RotaryTable>> long_tables;

  void add_tables(std::optional<int> layer, const Scaling& scaling) {
    const auto table_at = [&](double length) {
      return std::make_shared<RotaryTable>(convention.table({.layer = layer, .length = length}));
    };
    tables.push_back(table_at(0));
    depends_on_length.push_back(scaling.depends_on_length(convention.trained_length));
    long_tables.push_back(scaling.type == Scaling::kLongRope ? table_at(convention.trained_length + 1)
                                                             : nullptr);
  }
};

Sequence::Sequence(Convention convention, const SequenceOptions& options)
    : token_limit_(options.token_limit) {
  // Token counts pass through doubles, which are exact this far.
  require_within("token_limit", token_limit_, 1, 0x1p53);
  convention.validate();
  auto shared = std::make_shared<Shared>();
  shared->axes = convention.axes();
  shared->fingerprint = convention.fingerprint();
  shared->layers_differ = convention.layers_differ();
  shared->convention = std::move(convention);
  for (const LayerGroup& group : shared->convention.layer_groups)
    shared->add_tables(group.layers.front(), group.scaling);
  shared->add_tables(std::nullopt, shared->convention.scaling);
  axes_ = std::ssize(shared->axes);
  shared_ = std::move(shared);
}

std::span<const std::shared_ptr<const RotaryTable>> Sequence::tables() const { return shared_->tables; }

const Convention& Sequence::convention() const { return shared_->convention; }

std::uint64_t Sequence::fingerprint() const { return shared_->fingerprint; }

Eigen::Map<Coordinates> Sequence::rows(Span span) {
  return {coordinates_.data() + span.begin * axes_, span.size(), axes_};
}

void Sequence::require_slots(Span span) const {
  require(span.begin >= 0 && span.begin <= span.end && span.end <= tokens(),
          "the slots [{}, {}) are not within the sequence's {} tokens", span.begin, span.end, tokens());
}

void Sequence::reserve(Index tokens) {
  require(tokens <= token_limit_, "a sequence of {} tokens is past the limit of {}", tokens, token_limit_);
  const auto capacity = static_cast<Index>(
      std::min({cursors_.capacity(), provenance_.capacity(), coordinates_.capacity() / axes_}));
  if (tokens <= capacity) return;
  const Index wanted = std::clamp(2 * capacity, tokens, token_limit_);
  coordinates_.reserve(wanted * axes_);
  cursors_.reserve(wanted);
  provenance_.reserve(wanted);
}

Span Sequence::grow(Index count) {
  require(count <= token_limit_ - tokens(), "{} tokens after {} are past the limit of {}", count, tokens(),
          token_limit_);
  const Span span{tokens(), tokens() + count};
  reserve(span.end);
  coordinates_.resize(span.end * axes_);
  cursors_.resize(span.end);
  provenance_.resize(span.end);
  return span;
}

void Sequence::push(const Eigen::Ref<const Eigen::RowVectorXd>& coordinates, double cursor,
                    Provenance provenance) {
  rows(grow(1)) = coordinates;
  cursor_ = cursors_.back() = cursor;
  provenance_.back() = std::move(provenance);
}

Span Sequence::add(const Segment& segment) {
  const PlacementContext context{convention().placement, shared_->axes, cursor_, token_limit_};
  const auto first_placed_by = cursor_moved_ ? Provenance::kCursor : Provenance::kConvention;
  // Decoding adds text for every token, so it is written in place.
  const auto* plain = std::get_if<Segment::Text>(&segment.content);
  if (plain != nullptr && plain->tokens > 0 && !segment.kept) {
    const Span span = grow(plain->tokens);
    cursor_ = place_text(context, rows(span));
    for (Index slot = span.begin; slot < span.end; ++slot) {
      provenance_[slot].start = coordinates_[slot * axes_];
      cursors_[slot] = provenance_[slot].start + context.placement.text_stride;
    }
    provenance_[span.begin].placed_by = first_placed_by;
    cursor_moved_ = false;
    return span;
  }

  const Placed result = place(context, segment);
  const std::shared_ptr<const PlacedSegment> record = record_of(context, segment);
  const Span span = append(result.coordinates);
  if (span.empty()) {
    if (result.next != cursor_) set_cursor(result.next);
    return span;
  }
  cursor_ = cursors_.back() = result.next;
  if (std::holds_alternative<Segment::Placed>(segment.content)) return span;
  for (Index token = 0; token < span.size(); ++token) {
    Provenance& each = provenance_[span.begin + token];
    if (record) each = {record, segment.kept ? (*segment.kept)[token] : token, context.cursor};
    each.placed_by = token == 0 ? first_placed_by : Provenance::kConvention;
  }
  return span;
}

Span Sequence::append(const Eigen::Ref<const Coordinates>& coordinates, std::span<const double> cursors) {
  require(coordinates.cols() == axes_, "positions have {} columns, but the convention has {} axes",
          coordinates.cols(), axes_);
  require(cursors.empty() || std::ssize(cursors) == coordinates.rows(), "there are {} cursors for {} tokens",
          cursors.size(), coordinates.rows());
  require(coordinates.allFinite() &&
              std::all_of(cursors.begin(), cursors.end(), [](double each) { return std::isfinite(each); }),
          "positions and cursors must be finite");
  // Growing may move this sequence's memory, so arguments that lie in it are copied first.
  if (lies_in(coordinates_, coordinates.data()) || lies_in(cursors_, cursors.data())) {
    return append(Coordinates(coordinates), std::vector(cursors.begin(), cursors.end()));
  }
  const Span span = grow(coordinates.rows());
  rows(span) = coordinates;
  for (Index token = 0; token < span.size(); ++token) {
    provenance_[span.begin + token] = {.start = cursor_, .placed_by = Provenance::kCaller};
    cursor_ = cursors.empty() ? std::max(cursor_, coordinates.row(token).maxCoeff() + 1) : cursors[token];
    cursors_[span.begin + token] = cursor_;
  }
  if (!span.empty()) cursor_moved_ = false;
  return span;
}

Angles Sequence::angles(Span span, const AngleOptions& options) const {
  Angles result;
  angles(span, result, options);
  return result;
}

void Sequence::angles(Span span, Angles& reuse, const AngleOptions& options) const {
  require_slots(span);
  if (!options.layer && shared_->layers_differ) fail_without_layer(convention());
  const Index group = convention().group_of(options.layer).value_or(std::ssize(shared_->tables) - 1);
  std::shared_ptr<const RotaryTable> table = shared_->tables[group];
  const bool may_stretch = shared_->depends_on_length[group] && span.end > 0;
  const double length = may_stretch ? coordinates().topRows(span.end).maxCoeff() + 1 : 0;
  if (length > convention().trained_length && shared_->long_tables[group]) {
    table = shared_->long_tables[group];
  } else if (length > convention().trained_length) {
    RotaryTable stretched = convention().table({.layer = options.layer, .length = length});
    if (stretched != *table) table = std::make_shared<RotaryTable>(std::move(stretched));
  }
  const bool stretched = table != shared_->tables[group];
  reuse.assign(std::move(table), coordinates().middleRows(span.begin, span.size()),
               {.fingerprint = fingerprint(),
                .cursors = cursors().subspan(span.begin, span.size()),
                .follows = span.empty() ? std::nullopt : cursor_before(span.begin),
                .provenance = std::span(provenance_).subspan(span.begin, span.size()),
                .stretched = stretched});
}

/// The cursor that a token follows, unless it opens the sequence or the caller chose its place.
std::optional<double> Sequence::cursor_before(Index slot) const {
  const Provenance& token = provenance_[slot];
  if (slot == 0 || token.placed_by != Provenance::kConvention) return std::nullopt;
  return in_one_segment(provenance_[slot - 1], token) ? cursors_[slot - 1] : token.start;
}

void Sequence::set_cursor(double cursor) {
  require(std::isfinite(cursor), "the cursor is {}, but must be finite", cursor);
  cursor_ = cursor;
  cursor_moved_ = true;
}

std::vector<Index> audio_slots(const Convention& convention, const Segment& video) {
  require(!video.kept, "audio_slots() takes a whole segment, before any tokens are dropped");
  convention.placement.validate();
  return place({convention.placement, convention.axes(), 0, kDefaultTokenLimit}, video).audio;
}

}  // namespace polyrope
