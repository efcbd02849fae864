#pragma once

#include <memory>

#include "cache/runs.h"

namespace polyrope {

/// One layer's keys and values.
struct Layer {
  Runs runs;
  /// The table that the stored keys are rotated under. Under a scaling that follows the length, it may not be
  /// the present one.
  std::shared_ptr<const RotaryTable> table;
};

}  // namespace polyrope
