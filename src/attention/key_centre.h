// Key centring. Some models, such as Qwen2, add a bias of hundreds to a few channels of every key. bf16 would
// spend its 8 bits on that bias and lose the differences between keys, which are all that a softmax sees. So
// a block stores its keys minus a centre, and the tile loop adds q . centre back to the scores in f32.
#pragma once

#include "kernels/rows.h"
#include "polyrope/table.h"

namespace polyrope {

/// A block's centre is judged from this many keys.
inline constexpr Index kCentreSample = 16;
/// Fewer keys than this cannot tell a bias from a spread. A channel is then centred if it is larger than
/// kLargeChannel, where bf16's steps reach 1/16.
inline constexpr Index kLeastKeysForSpread = 8;
inline constexpr float kLargeChannel = 8;

/// The keys that decide the centre of a block that begins at `first`. They end with that key where enough
/// come before it, so that no later token can change how an earlier one is rounded.
Span centre_sample(Index first, Span available);

/// Writes a centre for the block that these rotated f32 keys of key head `head` of `heads` stand for. It is 0
/// in each channel without a clear bias, so keys that need no centring keep their bits. Returns false if it
/// is 0 in all.
bool find_key_centre(kernels::ConstRows sample, const RotaryTable& table, Index head, Index heads,
                     float* centre);

/// Zeroes the channels of each pair that rotates by more than a radian along a block. Such a pair has no one
/// centre, and subtracting any would do harm.
void leave_out_fast_pairs(const RotaryTable& table, Index head, Index heads, float* centre);

/// Adds `sign` x centre to each f32 row. A null centre adds nothing.
inline void add_centre(kernels::Rows rows, const float* centre, float sign) {
  if (centre) kernels::add_scaled({centre, Type::kF32, rows.count, rows.width, 0}, sign, rows);
}

}  // namespace polyrope
