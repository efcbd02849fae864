#include "kernels/centre.h"

#include <limits>

#include "base/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/centre.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

bool find_column_centres(const ConstRows rows, float least_ratio, float* centre) {
  bool any = false;
  for_each_vector(rows.width, [&](auto d, Index column) HWY_ATTR {
    auto lowest = hn::Set(d, std::numeric_limits<float>::max()), low = lowest;
    auto highest = hn::Neg(lowest), high = highest;
    for (Index row = 0; row < rows.count; ++row) {
      const auto given = load(d, rows.row<float>(row) + column);
      const auto x = hn::IfThenElseZero(hn::IsFinite(given), given);
      low = hn::Min(low, hn::Max(lowest, x));
      lowest = hn::Min(lowest, x);
      high = hn::Max(high, hn::Min(highest, x));
      highest = hn::Max(highest, x);
    }
    const auto middle = hn::MulAdd(low, hn::Set(d, 0.5F), hn::Mul(high, hn::Set(d, 0.5F)));
    const auto biased = hn::Gt(hn::Abs(middle), hn::Mul(hn::Sub(high, low), hn::Set(d, least_ratio)));
    store(hn::IfThenElseZero(biased, middle), d, centre + column);
    any = any || !hn::AllFalse(d, biased);
  });
  return any;
}

float largest_finite_magnitude(const ConstRows rows) {
  float result = 0;
  for_each_vector(rows.width, [&](auto d, Index column) HWY_ATTR {
    auto largest = hn::Zero(d);
    for (Index row = 0; row < rows.count; ++row) {
      const auto x = hn::Abs(load(d, rows.row<float>(row) + column));
      largest = hn::Max(largest, hn::IfThenElseZero(hn::Lt(x, hn::Inf(d)), x));
    }
    if (hn::AllFalse(d, hn::Gt(largest, hn::Set(d, result)))) return;
    result = hn::GetLane(hn::MaxOfLanes(d, largest));
  });
  return result;
}

void dot_rows(const ConstRows rows, const float* vector, RowFactors factors, float* dots) {
  const Floats d;
  const Index whole = round_down(rows.width, kLanes);
  for_each_piece({0, rows.count}, kLanes, [&](Span batch) HWY_ATTR {
    RowVectors sums;
    for (Index index = 0; index < batch.size(); ++index) {
      const float* row = rows.row<float>(batch.begin + index);
      Vector sum = hn::Zero(d);
      for (Index i = 0; i < whole; i += kLanes) sum = hn::MulAdd(load(d, row + i), load(d, vector + i), sum);
      sums[index] = sum;
    }
    store(sums.sums(batch.size()), d, dots + batch.begin);
    for (Index row = batch.begin; row < batch.end; ++row) {
      for (Index i = whole; i < rows.width; ++i) dots[row] += rows.row<float>(row)[i] * vector[i];
      if (factors.data) dots[row] *= factors.data[row * factors.stride];
    }
  });
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(find_column_centres);
HWY_EXPORT(largest_finite_magnitude);
HWY_EXPORT(dot_rows);

bool find_column_centres(ConstRows rows, float least_ratio, float* centre) {
  return HWY_DYNAMIC_DISPATCH(find_column_centres)(rows, least_ratio, centre);
}

float largest_finite_magnitude(ConstRows rows) {
  return HWY_DYNAMIC_DISPATCH(largest_finite_magnitude)(rows);
}

void dot_rows(ConstRows rows, const float* vector, RowFactors factors, float* dots) {
  HWY_DYNAMIC_DISPATCH(dot_rows)(rows, vector, factors, dots);
}

}  // namespace polyrope::kernels
#endif
