#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "polyrope/angles.h"
#include "polyrope/convention.h"
#include "polyrope/segment.h"

namespace polyrope {

inline constexpr Index kDefaultTokenLimit = Index{1} << 24;

struct SequenceOptions {
  /// A call that would pass it is refused before it allocates.
  Index token_limit = kDefaultTokenLimit;
};

struct AngleOptions {
  std::optional<int> layer;
};

/// What becomes of the positions of removed tokens.
enum class Gap {
  kKeep,   ///< every other coordinate stays, and so does the cursor
  kClose,  ///< what follows moves back, on all axes, by Sequence::gap()
};

/// The coordinates of a run of tokens, and the cursor at which the next segment starts.
/// Copies share the convention and its tables. A failed call changes nothing.
class Sequence {
 public:
  explicit Sequence(Convention convention, const SequenceOptions& options = {});

  /// Places a segment at the cursor and returns its slots. After reserve(), text allocates nothing.
  Span add(const Segment& segment);
  /// Adds tokens that are already placed. Without `cursors`, the
  /// cursor goes past the largest coordinate. After reserve(), allocates nothing.
  Span append(const Eigen::Ref<const Coordinates>& coordinates, std::span<const double> cursors = {});
  /// Makes room for this many tokens in all. Grows geometrically, so it may be called for every token.
  void reserve(Index tokens);

  const Convention& convention() const;
  /// Convention::fingerprint(), computed once.
  std::uint64_t fingerprint() const;
  Index tokens() const { return std::ssize(cursors_); }
  /// Where the next text token goes.
  double cursor() const { return cursor_; }
  CoordinatesView coordinates() const { return {coordinates_.data(), tokens(), axes_}; }
  /// For each token, where text would go if the sequence ended there.
  std::span<const double> cursors() const { return cursors_; }

  Angles angles(const AngleOptions& options = {}) const { return angles({0, tokens()}, options); }
  /// A scaling that depends on length sees the sequence as far as `span.end`.
  Angles angles(Span span, const AngleOptions& options = {}) const;
  /// The same into `reuse`. Under a fixed scaling, or within the trained length, a decode loop allocates
  /// nothing.
  void angles(Span span, Angles& reuse, const AngleOptions& options = {}) const;

  void set_cursor(double cursor);
  /// Keeps the first `tokens`. The cursor goes back to where it was then.
  void truncate(Index tokens);
  void remove(Span span, Gap gap = Gap::kKeep);
  /// The cursor before `span`, minus the smallest first-axis coordinate after it (or the cursor, at the end).
  double gap(Span span) const;
  /// Moves the tokens from slot `first` on, by one amount for each axis. Cursors follow the largest
  /// coordinate.
  void shift(Index first, const Eigen::Ref<const Eigen::RowVectorXd>& by);

 private:
  struct Shared;

  Eigen::Map<Coordinates> rows(Span span);
  Span grow(Index count);
  void require_slots(Span span) const;

  std::shared_ptr<const Shared> shared_;
  Index axes_ = 0;
  Index token_limit_ = 0;
  double cursor_ = 0;
  std::vector<double> coordinates_;
  std::vector<double> cursors_;
};

/// The tokens of a video with sound that are sound, counted from the segment's start.
std::vector<Index> audio_slots(const Convention& convention, const Segment& video);

}  // namespace polyrope
