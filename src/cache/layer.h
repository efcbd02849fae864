#pragma once

#include <memory>

#include "cache/runs.h"

namespace polyrope {

/// One layer's keys and values.
struct Layer {
  Runs runs;
  /// What the stored keys are rotated under: the table that came with the first of them.
  std::shared_ptr<const RotaryTable> table;
};

/// Angles that a cache keeps between calls, for their memory. A copy starts afresh.
struct StepScratch {
  StepScratch() = default;
  StepScratch(const StepScratch& /*other*/) {}

  Angles new_keys, shifts, retuning;
};

}  // namespace polyrope
