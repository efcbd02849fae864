#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tools/polyrope/evidence.h"

namespace polyrope::cli {

/// One thing that an engine may get wrong.
struct Mistake {
  /// What it changes. Two mistakes of one kind exclude each other.
  enum Kind {
    kTable,
    kWidth,
    kSplit,
    kLadder,
    kPairing,
    kScaling,
    kGain,
    kAxes,
    kOffset,
    kAngle,
    kPrecision
  };

  Kind kind = kTable;
  /// For scripts. Variants of one mistake share it.
  std::string name;
  std::string description;
  std::function<void(Engine&)> apply;
};

/// The known mistakes that would change this model's rotation, in the order in which they are to be
/// applied. The evidence sets the parameters of some.
std::vector<Mistake> possible_mistakes(const Convention& convention, const Engine& model,
                                       const Evidence& evidence);

/// The last resort: for each pair, an axis that explains it, if every pair has one.
std::optional<Mistake> infer_split(const Engine& model, const Evidence& evidence);

}  // namespace polyrope::cli
