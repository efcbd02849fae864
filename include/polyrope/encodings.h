// Position encodings that act on scores. They mix with each other and with rotation; for one alone, give
// attention the angles of a convention that rotates nothing (Rotary::width = 0).
#pragma once

#include <memory>
#include <span>
#include <utility>

#include "polyrope/view.h"

namespace polyrope {

/// Subtracts a head's slope x the distance between query and key from each scaled score.
struct Alibi {
  enum Distance {
    kSlots,
    kCoordinates,  ///< the mean over the axes of the absolute difference: for text, the same as slots
  };

  Distance distance = kSlots;
  /// Borrowed, one for each query head. Empty: alibi_slope().
  std::span<const float> slopes;
};

/// 2^(-8 (head + 1) / heads) if `heads` is a power of two. Otherwise the slopes of the power of two below it,
/// followed by every other slope of the power of two above.
double alibi_slope(Index head, Index heads);

/// Learned vectors for each distance in slots, packed once. Immutable, and shareable between threads.
/// A table has one head, or one for each key head. It meets queries before they are rotated.
class RelativePositions {
 public:
  /// Shaw et al.: with o = key slot - query slot clipped to [-c, c], a key gains keys[c + o] and its value
  /// values[c + o]. The tables have 2c + 1 tokens. `values` may be empty.
  static RelativePositions shaw(ConstView keys, ConstView values = {});

  /// Transformer-XL: score = (q + u) k + (q + v) keys[query slot - key slot], under a causal mask. `keys`
  /// holds the projected sinusoids; distances past its end take its last token. u and v are one token of q's
  /// heads. The segment memory is a cache, or keys that come before the first query.
  static RelativePositions transformer_xl(ConstView keys, ConstView u, ConstView v);

  /// Internal.
  struct Tables;

 private:
  explicit RelativePositions(std::shared_ptr<const Tables> tables) : tables_(std::move(tables)) {}

  std::shared_ptr<const Tables> tables_;
};

}  // namespace polyrope
