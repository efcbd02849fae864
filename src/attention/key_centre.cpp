#include "attention/key_centre.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "attention/key_block.h"
#include "kernels/centre.h"
#include "rotary/rotator.h"

namespace polyrope {
namespace {

/// With too few keys to measure a spread, a bias shows as a channel far above the key's median magnitude.
bool find_outlier_channels(const float* key, Index width, float* centre) {
  constexpr float kOutlier = 8;
  std::transform(key, key + width, centre, [](float x) { return std::isfinite(x) ? std::abs(x) : 0; });
  std::nth_element(centre, centre + width / 2, centre + width);
  const float limit = kOutlier * centre[width / 2];
  std::transform(key, key + width, centre,
                 [&](float x) { return std::isfinite(x) && std::abs(x) > limit ? x : 0; });
  return std::any_of(centre, centre + width, [](float x) { return x != 0; });
}

/// A pair that rotates by more than a radian along a block has no one centre, and subtracting any would do
/// harm.
void leave_out_fast_pairs(const RotaryTable& table, Index head, Index heads, float* centre) {
  const Index first_column = first_table_column(table, head, heads);
  for (Index index = 0; index < std::ssize(table.pairs); ++index) {
    const double speed = table.frequencies.col(first_column + index).cwiseAbs().sum();
    if (speed * kBlockKeys > 1) centre[table.pairs[index].first] = centre[table.pairs[index].second] = 0;
  }
}

}  // namespace

Span centre_sample(Index first, Span available) {
  const Index begin = std::max(first + 1 - kCentreSample, available.begin);
  return {begin, std::min(begin + kCentreSample, available.end)};
}

bool find_key_centre(kernels::ConstRows sample, const RotaryTable& table, Index head, Index heads,
                     float* centre) {
  // A smaller sample must agree more closely, so that chance centres at most about one channel in 10,000.
  const float shortfall = static_cast<float>(kCentreSample) / static_cast<float>(sample.count);
  const bool found = shortfall <= 2
                         ? kernels::find_column_centres(sample, shortfall * shortfall, centre)
                         : find_outlier_channels(sample.row<float>(sample.count - 1), sample.width, centre);
  if (!found) return false;
  leave_out_fast_pairs(table, head, heads, centre);

  // The difference of two nearby bf16 numbers is exact in bf16, so the centre is rounded to one.
  std::uint16_t bits[kernels::kMaxSide];
  const kernels::Rows floats{centre, Type::kF32, 1, sample.width},
      rounded{bits, Type::kBf16, 1, sample.width};
  kernels::convert(floats, rounded);
  kernels::convert(rounded, floats);
  std::replace_if(
      centre, centre + sample.width, [](float x) { return std::isinf(x); }, 0.0F);
  return std::any_of(centre, centre + sample.width, [](float x) { return x != 0; });
}

}  // namespace polyrope
