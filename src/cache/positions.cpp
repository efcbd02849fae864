#include "cache/positions.h"

#include <algorithm>

#include "base/require.h"
#include "coordinates/provenance.h"

namespace polyrope {
namespace {

/// Whether keys rotated under one table can be rotated on to the other.
bool same_pairs(const RotaryTable& a, const RotaryTable& b) {
  return a.pairs == b.pairs && a.axes() == b.axes() && a.heads() == b.heads();
}

/// Whether angles that name no convention hold one of this sequence's tables, for a short input or for the
/// length that they reach.
bool has_table_of(const Sequence& sequence, const Angles& angles) {
  const auto is_theirs = [&](const RotaryTable& own) {
    return own == angles.table() && own.scores == angles.table().scores;
  };
  if (std::ranges::any_of(CachedSequence::tables(sequence), [&](const auto& own) { return is_theirs(*own); }))
    return true;
  const Convention& convention = sequence.convention();
  if (!convention.depends_on_length() || angles.tokens() == 0) return false;
  double largest = angles.coordinates().maxCoeff();
  if (sequence.tokens() > 0) largest = std::max(largest, sequence.coordinates().maxCoeff());
  return is_theirs(convention.table({.length = largest + 1})) ||
         std::ranges::any_of(convention.layer_groups, [&](const LayerGroup& group) {
           return is_theirs(convention.table({.layer = group.layers.front(), .length = largest + 1}));
         });
}

/// New tokens must follow a cursor that the cache has had since its last edit. That is usually the present
/// one, but the branches of a draft tree follow earlier ones.
void require_current(const KvCache::State& cache, const Origin& origin) {
  if (!cache.after_edit || !origin.follows) return;
  const auto is_followed = [&](double cursor) { return same_position(cursor, *origin.follows); };
  const std::span<const double> since = cache.sequence.cursors().subspan(cache.after_edit->tokens - 1);
  require(is_followed(cache.after_edit->cursor) || std::any_of(since.rbegin(), since.rend(), is_followed),
          "the angles come from a stale sequence: they carry on from position {}, but the cache has been "
          "edited or loaded and carries on from {}. Add the new tokens to a copy of cache.sequence()",
          *origin.follows, cache.sequence.cursor());
}

}  // namespace

const Angles& stand_in_angles(KvCache::State& cache, Span slots) {
  const auto tables = CachedSequence::tables(cache.sequence);
  require(std::ranges::all_of(tables, [](const auto& table) { return table->pairs.empty(); }),
          "the cache's convention, '{}', rotates its keys, so the call needs angles",
          cache.sequence.convention().name);
  const Eigen::VectorXd numbers = Eigen::VectorXd::LinSpaced(slots.size(), static_cast<double>(slots.begin),
                                                             static_cast<double>(slots.end - 1));
  cache.scratch.stand_in.assign(tables.back(), numbers.replicate(1, tables.back()->axes()),
                                {.fingerprint = cache.sequence.fingerprint()});
  return cache.scratch.stand_in;
}

void require_fitting_angles(const KvCache::State& cache, Index layer, Span slots, const Angles& angles) {
  const Sequence& sequence = cache.sequence;
  const RotaryTable& table = angles.table();
  const Origin origin = angles.origin();
  require(table.axes() == sequence.coordinates().cols() &&
              (origin.fingerprint == 0 ? has_table_of(sequence, angles)
                                       : origin.fingerprint == sequence.fingerprint()),
          "the angles come from another convention than the cache's, '{}'", sequence.convention().name);
  const Layer& stored = cache.layers[layer];
  require(stored.runs.empty() || table == *stored.table ||
              (sequence.convention().depends_on_length() && same_pairs(table, *stored.table)),
          "layer {} of the cache was filled under another rotary table than these angles'", layer);
  if (slots.begin == sequence.tokens()) require_current(cache, origin);
  for (Index slot = slots.begin; slot < std::min(slots.end, sequence.tokens()); ++slot) {
    require(angles.coordinates().row(slot - slots.begin) == sequence.coordinates().row(slot),
            "layer {} is given other positions for slot {} than the cache's other layers were", layer, slot);
  }
}

void record_positions(KvCache::State& cache, Span slots, const Angles& angles) noexcept {
  CachedSequence::append(cache.sequence, angles, {cache.sequence.tokens() - slots.begin, slots.size()});
}

void note_edit(KvCache::State& cache) noexcept {
  // An empty cache has no keys that new tokens could be misplaced against.
  cache.after_edit.reset();
  if (cache.sequence.tokens() > 0) cache.after_edit = {cache.sequence.tokens(), cache.sequence.cursor()};
}

}  // namespace polyrope
