#pragma once

#include <algorithm>

#include "vlm/stopwatch.h"

namespace polyrope::cli {

template <class Call>
double seconds_of(const Call& call) {
  const vlm::Stopwatch watch;
  call();
  return watch.seconds();
}

/// The shortest of at least three calls, repeated for about `budget` seconds. With no budget, one call.
template <class Call>
double best_seconds_of(const Call& call, double budget) {
  double best = seconds_of(call);
  double spent = best;
  for (int calls = 1; budget > 0 && (calls < 3 || spent < budget); ++calls) {
    const double seconds = seconds_of(call);
    best = std::min(best, seconds);
    spent += seconds;
  }
  return best;
}

}  // namespace polyrope::cli
