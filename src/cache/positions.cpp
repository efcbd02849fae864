#include "cache/positions.h"

#include <algorithm>

#include "base/require.h"

namespace polyrope {
namespace {

/// Whether keys rotated under one table can be rotated on to the other.
bool same_pairs(const RotaryTable& a, const RotaryTable& b) {
  return a.pairs == b.pairs && a.axes() == b.axes() && a.heads() == b.heads();
}

}  // namespace

void require_fitting_angles(const KvCache::State& cache, Index layer, Span slots, const Angles& angles) {
  const Sequence& sequence = cache.sequence;
  const RotaryTable& table = angles.table();
  require(
      angles.origin().fingerprint == sequence.fingerprint() && table.axes() == sequence.coordinates().cols(),
      "the angles come from another convention than the cache's, '{}'", sequence.convention().name);
  const Layer& stored = cache.layers[layer];
  require(stored.runs.empty() || table == *stored.table ||
              (sequence.convention().depends_on_length() && same_pairs(table, *stored.table)),
          "layer {} of the cache was filled under another rotary table than these angles'", layer);
  for (const ChannelPair pair : table.pairs) {
    require(!cache.options.latent || std::min(pair.first, pair.second) >= cache.options.value_dim,
            "channel {} is rotated, but the first {} are the latent, which is also the value",
            std::min(pair.first, pair.second), cache.options.value_dim);
  }
  for (Index slot = slots.begin; slot < std::min(slots.end, sequence.tokens()); ++slot) {
    require(angles.coordinates().row(slot - slots.begin) == sequence.coordinates().row(slot),
            "layer {} is given other positions for slot {} than the cache's other layers were", layer, slot);
  }
}

void record_positions(KvCache::State& cache, Span slots, const Angles& angles) noexcept {
  const Index unseen = slots.end - cache.sequence.tokens();
  if (unseen <= 0) return;
  const std::span<const double> cursors = angles.origin().cursors;
  cache.sequence.append(angles.coordinates().bottomRows(unseen),
                        cursors.empty() ? cursors : cursors.last(unseen));
}

}  // namespace polyrope
