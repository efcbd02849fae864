#include "layout/paint_order.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace polyrope::layout {

std::vector<Index> paint_sequence(const std::vector<Stacked>& entries) {
  const Index count = std::ssize(entries);
  std::vector<Index> sorted(count), sizes(count, 1);
  for (Index i = count - 1; i >= 0; --i) {
    if (entries[i].context) sizes[*entries[i].context] += sizes[i];
  }
  std::iota(sorted.begin(), sorted.end(), 0);
  const auto key = [&](Index i) {
    return std::tuple(entries[i].context.value_or(-1), entries[i].phase, entries[i].order, i);
  };
  std::sort(sorted.begin(), sorted.end(), [&](Index a, Index b) { return key(a) < key(b); });

  // A context has its place before its members are reached. `next` is where its next member goes.
  std::vector<Index> sequence(count), next(count);
  Index next_outermost = 0;
  for (const Index i : sorted) {
    Index& place = entries[i].context ? next[*entries[i].context] : next_outermost;
    sequence[place] = i;
    next[i] = place + 1;
    place += sizes[i];
  }
  return sequence;
}

}  // namespace polyrope::layout
