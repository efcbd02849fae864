#pragma once

#include <string_view>
#include <vector>

#include "tools/polyrope/mistakes.h"

namespace polyrope::cli {

/// Mistakes that together give the evidence. None: the model's own rotation does.
using Explanation = std::vector<Mistake>;

struct Diagnosis {
  /// Every explanation that has the fewest mistakes, the closest first.
  std::vector<Explanation> explanations;
  /// What the engine may get wrong besides, since it would not show on this input.
  std::vector<Mistake> not_ruled_out;
  /// How far the evidence is from the model's own rotation.
  Departure departure;

  /// "match", "inconclusive", "mistake", "ambiguous" or "unexplained".
  std::string_view verdict() const;
};

/// Tries the model's own rotation, then each known mistake, then each two of them, and last any axis split.
Diagnosis diagnose(const Convention& convention, const Engine& model, const Evidence& evidence);

}  // namespace polyrope::cli
