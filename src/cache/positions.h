// The coordinates of a cache's tokens, which all of its layers share.
#pragma once

#include "cache/state.h"
#include "coordinates/cached_sequence.h"

namespace polyrope {

/// For a call without angles: the slots are the new tokens' coordinates. Throws if the cache rotates.
const Angles& stand_in_angles(KvCache::State& cache, Span slots);

/// Throws unless `angles` may place the new tokens in `slots` of this layer.
void require_fitting_angles(const KvCache::State& cache, Index layer, Span slots, const Angles& angles);

/// Adds the positions of those of `slots` that no other layer has reached yet. The sequence has room for
/// them.
void record_positions(KvCache::State& cache, Span slots, const Angles& angles) noexcept;

/// Call it after an edit or a load, so that angles from a Sequence that missed it are refused.
void note_edit(KvCache::State& cache) noexcept;

}  // namespace polyrope
