#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "cache/runs.h"
#include "polyrope/cache.h"

namespace polyrope {

struct Layer {
  Runs runs;
  /// What the stored keys are rotated under: the table that came with the first of them.
  std::shared_ptr<const RotaryTable> table;
};

struct KvCache::State {
  static constexpr Index kUnedited = std::numeric_limits<Index>::max();

  /// Throws unless the options are possible.
  State(const Convention& convention, const CacheOptions& options);

  CacheOptions options;
  /// The one table of slots. It reaches as far as the layer that is furthest on.
  Sequence sequence;
  std::vector<Layer> layers;
  /// The first slot that a removal or a shift has touched.
  Index first_edited = kUnedited;

  /// Kept between calls for their memory. A copy starts afresh.
  struct Scratch {
    Scratch() = default;
    Scratch(const Scratch& /*other*/) {}

    Angles new_keys, shifts, retuning;
  } scratch;
};

}  // namespace polyrope
