#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <vector>

#include "cache/layer.h"
#include "cache/rerotation.h"
#include "polyrope/cache.h"

namespace polyrope {

/// Angles and tables that a cache keeps between calls, only to save work. A fork starts with none.
struct StepScratch {
  StepScratch() = default;
  StepScratch(const StepScratch& /*other*/) {}

  Angles stand_in, new_keys, shifts;
  Rerotation rerotation;
};

struct KvCache::State {
  static constexpr Index kUnedited = std::numeric_limits<Index>::max();

  /// Throws unless the options are possible.
  State(const Convention& convention, const CacheOptions& options);

  static State& of(KvCache& cache) { return *cache.state_; }
  static const State& of(const KvCache& cache) { return *cache.state_; }
  static KvCache wrap(std::unique_ptr<State> state) { return KvCache(std::move(state)); }

  CacheOptions options;
  /// The coordinates that all layers share. In a forward pass, the first layer to get new tokens adds them.
  Sequence sequence;
  std::vector<Layer> layers;
  /// The first slot that a removal or a shift has touched.
  Index first_edited = kUnedited;

  /// Where the sequence ended after the latest edit or load. New tokens must carry on from there.
  struct End {
    Index tokens = 0;
    double cursor = 0;
  };
  std::optional<End> after_edit;

  StepScratch scratch;
};

}  // namespace polyrope
