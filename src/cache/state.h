#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "cache/layer.h"
#include "polyrope/cache.h"

namespace polyrope {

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

  StepScratch scratch;
};

}  // namespace polyrope
