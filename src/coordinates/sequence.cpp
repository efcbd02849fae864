#include "polyrope/sequence.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>

#include "base/bounds.h"
#include "coordinates/place.h"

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
  bool depends_on_length = false;
  /// For short inputs: one for each layer group, and last the convention's own.
  std::vector<std::shared_ptr<const RotaryTable>> tables;
};

Sequence::Sequence(Convention convention, const SequenceOptions& options)
    : token_limit_(options.token_limit) {
  // Token counts pass through doubles, which are exact this far.
  require_within("token_limit", token_limit_, 1, 0x1p53);
  convention.validate();
  auto shared = std::make_shared<Shared>();
  for (const LayerGroup& group : convention.layer_groups) {
    shared->tables.push_back(
        std::make_shared<RotaryTable>(convention.table({.layer = group.layers.front()})));
  }
  shared->tables.push_back(std::make_shared<RotaryTable>(convention.table()));
  shared->axes = convention.axes();
  shared->fingerprint = convention.fingerprint();
  shared->depends_on_length = convention.depends_on_length();
  shared->convention = std::move(convention);
  axes_ = std::ssize(shared->axes);
  shared_ = std::move(shared);
}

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
  const auto room = static_cast<Index>(std::min(cursors_.capacity(), coordinates_.capacity() / axes_));
  if (tokens <= room) return;
  const Index wanted = std::clamp(2 * room, tokens, token_limit_);
  coordinates_.reserve(wanted * axes_);
  cursors_.reserve(wanted);
}

Span Sequence::grow(Index count) {
  require(count <= token_limit_ - tokens(), "{} tokens after {} are past the limit of {}", count, tokens(),
          token_limit_);
  const Span span{tokens(), tokens() + count};
  reserve(span.end);
  coordinates_.resize(span.end * axes_);
  cursors_.resize(span.end);
  return span;
}

Span Sequence::add(const Segment& segment) {
  const Site site{convention().placement, shared_->axes, cursor_, token_limit_};
  // Decoding adds text for every token, so it is written in place.
  const auto* plain = std::get_if<Segment::Text>(&segment.content);
  if (plain != nullptr && plain->tokens > 0 && !segment.kept) {
    const Span span = grow(plain->tokens);
    cursor_ = place_text(site, rows(span));
    for (Index slot = span.begin; slot < span.end; ++slot) {
      cursors_[slot] = coordinates_[slot * axes_] + site.placement.text_stride;
    }
    return span;
  }
  const Placed result = place(site, segment);
  const Span span = append(result.coordinates);
  cursor_ = result.next;
  if (!span.empty()) cursors_.back() = cursor_;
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
    cursor_ = cursors.empty() ? std::max(cursor_, coordinates.row(token).maxCoeff() + 1) : cursors[token];
    cursors_[span.begin + token] = cursor_;
  }
  return span;
}

Angles Sequence::angles(Span span, const AngleOptions& options) const {
  Angles result;
  angles(span, result, options);
  return result;
}

void Sequence::angles(Span span, Angles& reuse, const AngleOptions& options) const {
  require_slots(span);
  const Index group = convention().group_of(options.layer).value_or(std::ssize(shared_->tables) - 1);
  std::shared_ptr<const RotaryTable> table = shared_->tables[group];
  const bool may_stretch = shared_->depends_on_length && span.end > 0;
  const double length = may_stretch ? coordinates().topRows(span.end).maxCoeff() + 1 : 0;
  if (length > convention().trained_length) {
    RotaryTable stretched = convention().table({.layer = options.layer, .length = length});
    if (stretched != *table) table = std::make_shared<RotaryTable>(std::move(stretched));
  }
  reuse.assign(std::move(table), coordinates().middleRows(span.begin, span.size()),
               {.fingerprint = fingerprint(), .cursors = cursors().subspan(span.begin, span.size())});
}

void Sequence::set_cursor(double cursor) {
  require(std::isfinite(cursor), "the cursor is {}, but must be finite", cursor);
  cursor_ = cursor;
}

void Sequence::truncate(Index tokens) {
  require_slots({0, tokens});
  if (tokens == this->tokens()) return;
  coordinates_.resize(tokens * axes_);
  cursors_.resize(tokens);
  cursor_ = tokens == 0 ? 0 : cursors_.back();
}

double Sequence::gap(Span span) const {
  require_slots(span);
  if (span.empty()) return 0;
  const double before = span.begin == 0 ? 0 : cursors_[span.begin - 1];
  return before -
         (span.end == tokens() ? cursor_ : coordinates().col(0).tail(tokens() - span.end).minCoeff());
}

void Sequence::remove(Span span, Gap gap) {
  require_slots(span);
  if (gap == Gap::kClose) {
    const double by = this->gap(span);
    rows({span.end, tokens()}).array() += by;
    for (Index slot = span.end; slot < tokens(); ++slot) cursors_[slot] += by;
    cursor_ += by;
  }
  coordinates_.erase(coordinates_.begin() + span.begin * axes_, coordinates_.begin() + span.end * axes_);
  cursors_.erase(cursors_.begin() + span.begin, cursors_.begin() + span.end);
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
  }
  if (moved.rows() > 0) cursor_ += new_largest - old_largest;
}

std::vector<Index> audio_slots(const Convention& convention, const Segment& video) {
  require(!video.kept, "audio_slots() takes a whole segment, before any tokens are dropped");
  convention.placement.validate();
  return place({convention.placement, convention.axes(), 0, kDefaultTokenLimit}, video).audio;
}

}  // namespace polyrope
