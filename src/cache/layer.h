#pragma once

#include <memory>

#include "cache/rerotation.h"
#include "cache/runs.h"

namespace polyrope {

/// One layer's keys and values.
struct Layer {
  Runs runs;
  /// The table that the stored keys are rotated under. Under a scaling that follows the length, it may not be
  /// the present one.
  std::shared_ptr<const RotaryTable> table;
};

/// Angles and tables that a cache keeps between calls, only to save work. A fork starts with none.
struct StepScratch {
  StepScratch() = default;
  StepScratch(const StepScratch& /*other*/) {}

  Angles stand_in, new_keys, shifts;
  Rerotation rerotation;
};

}  // namespace polyrope
