#pragma once

#include <algorithm>

#include "polyrope/types.h"

namespace polyrope {

constexpr Index divide_up(Index value, Index unit) { return (value + unit - 1) / unit; }
constexpr Index round_up(Index value, Index unit) { return divide_up(value, unit) * unit; }
constexpr Index round_down(Index value, Index unit) { return value / unit * unit; }

/// The smallest span of whole units that holds `span`.
constexpr Span widen(Span span, Index unit) {
  return {round_down(span.begin, unit), round_up(span.end, unit)};
}

constexpr Span moved(Span span, Index by) { return {span.begin + by, span.end + by}; }

/// The part of `span` inside `bounds`. Even when empty, it lies within them.
constexpr Span clamp(Span span, Span bounds) {
  const Index begin = std::clamp(span.begin, bounds.begin, bounds.end);
  return {begin, std::clamp(span.end, begin, bounds.end)};
}

/// The smallest span that holds both. An empty span adds nothing.
constexpr Span hull(Span a, Span b) {
  if (a.empty() || b.empty()) return a.empty() ? b : a;
  return {std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

/// The piece with the given index, when `whole` is cut every `size` elements.
constexpr Span piece(Span whole, Index size, Index index) {
  return clamp(moved({index * size, (index + 1) * size}, whole.begin), whole);
}

/// Calls `visit(piece)` for each piece of `whole`, cut every `size` elements.
template <class Visit>
void for_each_piece(Span whole, Index size, const Visit& visit) {
  for (Index begin = whole.begin; begin < whole.end; begin += size) {
    visit(Span{begin, std::min(begin + size, whole.end)});
  }
}

}  // namespace polyrope
