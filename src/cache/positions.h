// A cache's one table of positions, which all of its layers share.
#pragma once

#include "cache/state.h"

namespace polyrope {

/// Throws unless `angles` may place the new tokens in `slots` of this layer.
void require_fitting_angles(const KvCache::State& cache, Index layer, Span slots, const Angles& angles);

/// Adds the positions of those of `slots` that no other layer has reached yet. The sequence has room for
/// them.
void record_positions(KvCache::State& cache, Span slots, const Angles& angles) noexcept;

}  // namespace polyrope
