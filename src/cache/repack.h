// Moves stored tokens to new pages. Old pages are never written, so forks and a failed call keep what they
// had.
#pragma once

#include "cache/runs.h"
#include "rotary/rotator.h"
#include "runtime/runtime.h"

namespace polyrope {

/// The same tokens, side by side in fresh pages. Their keys are then under `table`. With `rerotation`, which
/// has a row for each token, the keys are rotated on the way and their shifts are dropped.
Runs repacked(Runtime& runtime, std::span<const Run> runs, const CacheOptions& options,
              const RotaryTable& table, const Rotator* rerotation = nullptr);

/// Repacks the stretches that removals have left in fragments.
void compact(Runtime& runtime, Runs& runs, const CacheOptions& options, const RotaryTable& table);

/// In an int8 cache, quantizes each page that at least 64 tokens follow. Until then any of its tokens may be
/// a draft that is rejected, and must leave no trace in the scales. A page with a key that is not finite,
/// or far larger than the others, stays in bf16.
void quantize_old_pages(Runtime& runtime, Runs& runs, const CacheOptions& options);

}  // namespace polyrope
