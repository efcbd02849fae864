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
  /// The most tokens in the sequence. A call that would exceed it is refused before it allocates.
  Index token_limit = kDefaultTokenLimit;
};

struct AngleOptions {
  /// Needed where Convention::layers_differ().
  std::optional<int> layer;
};

/// What becomes of the positions of removed tokens.
enum class Gap {
  kKeep,   ///< every other coordinate stays; see Sequence::prune() for the cursor
  kClose,  ///< what follows gets the coordinates that it would have in the shortened prompt
};

/// The coordinates of a run of tokens, and the cursor at which the next segment starts.
/// Copies share the convention and its tables. A failed call changes nothing.
class Sequence {
 public:
  explicit Sequence(Convention convention, const SequenceOptions& options = {});

  /// Places a segment at the cursor and returns its slots. After reserve(), text allocates nothing.
  Span add(const Segment& segment);
  /// Adds tokens at the caller's own coordinates. Without `cursors`, the cursor goes past the largest
  /// coordinate. After reserve(), allocates nothing.
  Span append(const Eigen::Ref<const Coordinates>& coordinates, std::span<const double> cursors = {});
  /// Adds a tree of draft tokens, each placed as text after its parent. A root has the parent -1.
  Span add_tree(std::span<const Index> parents);
  /// Reserves memory for this many tokens in all. It grows geometrically, so a call for each token is cheap.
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
  /// The same into `reuse`. A decode loop then allocates nothing, unless dynamic NTK or the tiered scaling
  /// changes the frequencies with each token.
  void angles(Span span, Angles& reuse, const AngleOptions& options = {}) const;

  void set_cursor(double cursor);
  /// Keeps the first `tokens`. The cursor goes back to where it was then.
  void truncate(Index tokens);
  /// Gap::kClose is refused where there is no shortened prompt to follow; docs/concepts.md has the rules.
  void remove(Span span, Gap gap = Gap::kKeep);
  /// Removes many spans, given in order. All that is left keeps its coordinates. The cursor stays too, except
  /// after a tree of draft tokens that the caller placed: there it goes just past the path that is left.
  void prune(std::span<const Span> spans);
  /// Of the draft tree in the last slots, keeps the path from a root to the node `last`, or nothing for -1.
  /// The cursor goes just past that path.
  void accept(std::span<const Index> parents, Index last);
  /// How far remove(span, Gap::kClose) would move the cursor.
  double gap(Span span) const;
  /// Moves the tokens from slot `first` on, by one amount for each axis. Cursors follow the largest
  /// coordinate.
  void shift(Index first, const Eigen::Ref<const Eigen::RowVectorXd>& by);

 private:
  struct Shared;
  friend class CachedSequence;
  friend class GapCloser;

  Eigen::Map<Coordinates> rows(Span span);
  Span grow(Index count);
  void push(const Eigen::Ref<const Eigen::RowVectorXd>& coordinates, double cursor, Provenance provenance);
  void require_slots(Span span) const;
  std::optional<double> cursor_before(Index slot) const;
  bool cuts_draft_tree(std::span<const Span> spans) const;
  /// The tables for short inputs: one for each layer group, and last the convention's own.
  std::span<const std::shared_ptr<const RotaryTable>> tables() const;

  std::shared_ptr<const Shared> shared_;
  Index axes_ = 0;
  Index token_limit_ = 0;
  double cursor_ = 0;
  /// Whether the caller has moved the cursor since the last token.
  bool cursor_moved_ = false;
  std::vector<double> coordinates_;
  std::vector<double> cursors_;
  std::vector<Provenance> provenance_;
};

/// The audio tokens of a video with audio, counted from the segment's start.
std::vector<Index> audio_slots(const Convention& convention, const Segment& video);

}  // namespace polyrope
