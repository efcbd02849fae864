// The centres of cached keys: see attention/key_centre.h. A page's centre is judged from its first keys, and
// later ones may be quite unlike them: an attention sink, another segment, a wild draft. So each centre has a
// reach, and a key that strays past it opens a run with a centre of its own.
#pragma once

#include <vector>

#include "kernels/rows.h"
#include "polyrope/table.h"

namespace polyrope {

inline constexpr float kLeastReach = 16;

struct HeadCentre {
  /// What has been subtracted from each key. Empty: nothing.
  std::vector<float> channels;
  /// No finite channel of a key lies further than this from the centre, except in a run's first key.
  float reach = kLeastReach;

  const float* data() const { return channels.empty() ? nullptr : channels.data(); }
};

/// One for each key head.
using Centres = std::vector<HeadCentre>;

/// For keys like these rotated f32 ones, which it overwrites.
HeadCentre centre_of_sample(kernels::Rows sample, const RotaryTable& table, Index head, Index heads);

/// `old` if it reaches this rotated f32 key, and otherwise a centre at the key's large channels. That has a
/// slightly longer reach, so that keys with a wide spread soon stop opening runs.
HeadCentre centre_for_key(kernels::ConstRows key, const HeadCentre& old, const RotaryTable& table, Index head,
                          Index heads);

}  // namespace polyrope
