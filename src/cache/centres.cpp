#include "cache/centres.h"

#include <algorithm>
#include <cmath>

#include "attention/key_centre.h"
#include "kernels/centre.h"
#include "kernels/panels.h"

namespace polyrope {
namespace {

/// A key may lie this many times as far from the centre as it typically does from its neighbour.
constexpr float kReachOverSpread = 3;
constexpr float kGrowthOfReach = 1.25F;

std::vector<float> unless_all_zero(std::span<const float> channels) {
  if (std::ranges::all_of(channels, [](float x) { return x == 0; })) return {};
  return {channels.begin(), channels.end()};
}

}  // namespace

HeadCentre centre_of_sample(kernels::Rows sample, const RotaryTable& table, Index head, Index heads) {
  float channels[kernels::kMaxSide];
  const bool found = find_key_centre(sample, table, head, heads, channels);
  HeadCentre centre{unless_all_zero(std::span(channels, found ? sample.width : 0))};
  if (sample.count < kLeastKeysForSpread) return centre;

  // The spread is the median distance between neighbours, which a jump between two clusters does not inflate.
  float* slow = channels;
  std::fill_n(slow, sample.width, 1.0F);
  leave_out_fast_pairs(table, head, heads, slow);
  float distances[kCentreSample];
  for (Index key = sample.count - 1; key > 0; --key) {
    float* row = sample.row<float>(key);
    const float* before = sample.row<float>(key - 1);
    for (Index channel = 0; channel < sample.width; ++channel)
      row[channel] -= slow[channel] * before[channel];
    distances[key - 1] = kernels::largest_finite_magnitude(sample.rows({key, key + 1}));
  }
  float* median = distances + (sample.count - 1) / 2;
  std::nth_element(distances, median, distances + sample.count - 1);
  centre.reach = std::max(kReachOverSpread * *median, kLeastReach);
  return centre;
}

HeadCentre centre_for_key(kernels::ConstRows key, const HeadCentre& old, const RotaryTable& table, Index head,
                          Index heads) {
  float channels[kernels::kMaxSide];
  find_key_centre(key, table, head, heads, channels);
  bool strays = false;
  for (Index channel = 0; channel < key.width; ++channel) {
    const float was = old.data() ? old.channels[channel] : 0;
    const float x = key.row<float>(0)[channel], distance = std::abs(x - was);
    // A channel keeps its old centre where that still helps, or where the key is not finite.
    if (!std::isfinite(distance) || distance <= std::min(kLargeChannel, std::abs(x))) channels[channel] = was;
    strays = strays || (std::isfinite(distance) && distance > old.reach);
  }
  return strays ? HeadCentre{unless_all_zero(std::span(channels, key.width)), kGrowthOfReach * old.reach}
                : old;
}

}  // namespace polyrope
