#include "kernels/norm.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// The mean of term(tag, i) over [0, count).
template <class Term>
HWY_INLINE float mean_of(Index count, const Term& term) {
  const Floats d;
  Vector even = hn::Zero(d), odd = hn::Zero(d);
  Index i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    even = hn::Add(even, term(d, i));
    odd = hn::Add(odd, term(d, i + kLanes));
  }
  float sum = hn::GetLane(hn::SumOfLanes(d, hn::Add(even, odd)));
  for (; i < count; ++i) sum += hn::GetLane(term(hn::CappedTag<float, 1>(), i));
  return sum / static_cast<float>(count);
}

void normalize(const ConstRows x, std::span<const float> weight, std::span<const float> bias, float epsilon,
               const Rows out) {
  for (Index row = 0; row < x.count; ++row) {
    const float* in = x.row<float>(row);
    float* to = out.row<float>(row);
    const float mean =
        !bias.empty() ? mean_of(x.width, [=](auto d, Index i) HWY_ATTR { return load(d, in + i); }) : 0;
    const auto centred = [=](auto d, Index i) HWY_ATTR { return hn::Sub(load(d, in + i), hn::Set(d, mean)); };
    const auto square = [=](auto d, Index i) HWY_ATTR { return hn::Mul(centred(d, i), centred(d, i)); };
    const float scale = 1 / std::sqrt(mean_of(x.width, square) + epsilon);
    for_each_vector(x.width, [=](auto d, Index i) HWY_ATTR {
      const auto unit = hn::Mul(centred(d, i), hn::Set(d, scale));
      store(hn::MulAdd(unit, load(d, &weight[i]), bias.empty() ? hn::Zero(d) : load(d, &bias[i])), d, to + i);
    });
  }
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(normalize);

void normalize(ConstRows x, std::span<const float> weight, std::span<const float> bias, float epsilon,
               Rows out) {
  HWY_DYNAMIC_DISPATCH(normalize)(x, weight, bias, epsilon, out);
}

}  // namespace polyrope::kernels
#endif
