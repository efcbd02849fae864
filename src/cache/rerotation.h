// Under dynamic NTK, the tiered scaling and LongRoPE the frequencies change as a sequence grows. Keys that
// were stored under one table must then be rotated on to the present one, by
//
//     coordinates x (present frequencies - stored frequencies) + shift x stored frequencies
//
// The second term alone also lets keys with different shifts share a block.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "attention/queries.h"
#include "cache/runs.h"
#include "kernels/rerotate.h"
#include "runtime/runtime.h"

namespace polyrope {

/// The table for that sum. It has each axis twice: first for a key's coordinates, then for its shift.
std::shared_ptr<const RotaryTable> rerotation_table(const RotaryTable& stored, const RotaryTable& present);

/// Re-rotates keys as a tile reads them, and leaves the stored ones as they are, so that rounding never adds
/// up.
///
/// The angle of a block's first key is left to the queries, as a shift is. Each key then needs only the angle
/// of its distance from that first one. All pages of text have the same distances, so they share one small
/// table. A cache keeps this object between calls, since the layers of a forward pass need the same tables.
class Rerotation {
 public:
  /// Whether `table` is one that this convention keeps however long the sequence grows, as LongRoPE's second
  /// is.
  bool is_final(const Convention& convention, const RotaryTable& table);

  /// `blocks` are one head's, and cover the runs. A block's `shift` is its index among them.
  void prepare(Runtime& runtime, const std::shared_ptr<const RotaryTable>& table,
               std::span<const KeyBlock> blocks, std::span<const Run> runs, const Queries& queries);
  /// Makes a block of any head ready for a tile. For a few queries, as in decode, their product rotates the
  /// keys in registers. For more, the block gets a rotated f32 copy.
  void apply(Worker& worker, Index head, Index heads, KeyBlock& block) const;

 private:
  /// How some keys differ from the first of them.
  struct Pattern {
    Span page_offsets;
    /// In their coordinates, as [key, axis]. Empty if the frequencies have not changed.
    std::vector<double> distances;
    /// For each key whose shift is not that of the key before: its index, then the change on each axis.
    std::vector<double> shifts;

    Span columns() const { return widen(page_offsets, kernels::kColumnGroup); }
    bool covers(const Pattern& other) const;
  };
  /// With RerotationArgs::cos_sin, for all columns of the table.
  struct PatternAngles {
    Pattern pattern;
    Buffer cos_sin;
  };

  void set_table(const std::shared_ptr<const RotaryTable>& table);
  kernels::Panels cos_sin_of(const PatternAngles& angles) const;
  void fill_cos_sin(const PatternAngles& to, Index table_column) const;

  std::optional<std::vector<RotaryTable>> final_tables_;
  std::shared_ptr<const RotaryTable> table_;
  std::vector<kernels::RowPair> pairs_;
  std::vector<int> unpaired_;
  bool fused_ = false;
  std::vector<PatternAngles> angles_;
  /// Unset for a block whose keys need no rotation.
  std::vector<std::optional<Index>> angles_of_block_;
};

}  // namespace polyrope
