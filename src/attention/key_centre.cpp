#include "attention/key_centre.h"

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "attention/key_block.h"
#include "kernels/centre.h"
#include "rotary/rotator.h"

namespace polyrope {
namespace {

/// Writes each channel's median if that is large, and otherwise 0.
bool find_large_medians(kernels::ConstRows keys, float* centre) {
  std::fill_n(centre, keys.width, 0.0F);
  if (kernels::largest_finite_magnitude(keys) <= kLargeChannel) return false;
  for (Index channel = 0; channel < keys.width; ++channel) {
    float values[kLeastKeysForSpread];
    for (Index key = 0; key < keys.count; ++key) {
      const float x = keys.row<float>(key)[channel];
      values[key] = std::isfinite(x) ? x : 0;
    }
    float* median = values + keys.count / 2;
    std::nth_element(values, median, values + keys.count);
    if (std::abs(*median) > kLargeChannel) centre[channel] = *median;
  }
  return true;
}

}  // namespace

void leave_out_fast_pairs(const RotaryTable& table, Index head, Index heads, float* centre) {
  const Index first_column = first_table_column(table, head, heads);
  for (Index index = 0; index < std::ssize(table.pairs); ++index) {
    const double speed = table.frequencies.col(first_column + index).cwiseAbs().sum();
    if (speed * kBlockKeys > 1) centre[table.pairs[index].first] = centre[table.pairs[index].second] = 0;
  }
}

Span centre_sample(Index first, Span available) {
  const Index begin = std::max(first + 1 - kCentreSample, available.begin);
  return {begin, std::min(begin + kCentreSample, available.end)};
}

bool find_key_centre(kernels::ConstRows sample, const RotaryTable& table, Index head, Index heads,
                     float* centre) {
  // A smaller sample must agree more closely, so that chance centres about 1 unbiased channel in 10,000.
  const float shortfall = static_cast<float>(kCentreSample) / static_cast<float>(sample.count);
  const bool found = sample.count >= kLeastKeysForSpread
                         ? kernels::find_column_centres(sample, shortfall * shortfall, centre)
                         : find_large_medians(sample, centre);
  if (!found) return false;
  leave_out_fast_pairs(table, head, heads, centre);

  // The difference of two nearby bf16 numbers is exact in bf16, so the centre is rounded to one.
  std::uint16_t bits[kernels::kMaxSide];
  const kernels::Rows floats{centre, Type::kF32, 1, sample.width},
      rounded{bits, Type::kBf16, 1, sample.width};
  kernels::convert(floats, rounded);
  kernels::convert(rounded, floats);
  std::replace_if(centre, centre + sample.width, [](float x) { return std::isinf(x); }, 0.0F);
  return std::any_of(centre, centre + sample.width, [](float x) { return x != 0; });
}

}  // namespace polyrope
