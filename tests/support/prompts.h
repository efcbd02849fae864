#pragma once

#include "polyrope/sequence.h"

namespace polyrope::testing {

/// Three interleaved axes on a head of any width. An odd last channel passes through.
inline Convention three_axes(Index head_dim) {
  const int pairs = static_cast<int>(head_dim / 2);
  return {.rotary = {.head_dim = static_cast<int>(head_dim),
                     .sections = {{"t", pairs - 2 * (pairs / 3)}, {"h", pairs / 3}, {"w", pairs / 3}},
                     .order = Order::kInterleaved,
                     .width = 2 * pairs}};
}

/// Text and non-square images alternately, cut off at `tokens`.
inline Sequence mixed_prompt(const Convention& convention, Index tokens) {
  Sequence prompt(convention);
  while (prompt.tokens() < tokens) {
    prompt.add(text(3));
    prompt.add(image({.rows = 5, .columns = 7}));
  }
  prompt.truncate(tokens);
  return prompt;
}

/// Two words, an image of 2 x 3 tokens, and two words: ten tokens that end at position 7.
inline Sequence small_prompt(const Convention& convention) {
  Sequence prompt(convention);
  prompt.add(text(2));
  prompt.add(image({.rows = 2, .columns = 3}));
  prompt.add(text(2));
  return prompt;
}

}  // namespace polyrope::testing
