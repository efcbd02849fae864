#pragma once

#include "attention/mask_rows.h"
#include "cache/runs.h"
#include "rotary/rotator.h"
#include "runtime/runtime.h"

namespace polyrope {

/// Keys and values on their way into pages.
struct NewTokens {
  ConstView k;
  /// Not read in a latent cache.
  ConstView v;
  /// The table that the keys are under once they are stored.
  const RotaryTable& table;
  /// If set, it rotates the keys, with its angles from `first_angle` on.
  const Rotator* rotator = nullptr;
  Index first_angle = 0;
  /// The shift of the runs that these tokens join or open.
  Shift shift;
  /// If set, the tokens stand in its last slots, and each of its segments gets centres of its own.
  const MaskRows* mask = nullptr;
  /// Whether the runs are all of a layer's. Its first page then starts small and doubles as it fills.
  bool whole_layer = false;
};

/// Stores the tokens after the runs: in the last page, which no fork may share, and then in new ones.
void append_tokens(Runtime& runtime, Runs& runs, const CacheOptions& options, const NewTokens& tokens);

}  // namespace polyrope
