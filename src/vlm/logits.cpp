#include "vlm/logits.h"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vlm/logits.cpp"
#include <hwy/foreach_target.h>  // before highway.h

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace polyrope::vlm::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Wide = hn::ScalableTag<float>;
using Single = hn::CappedTag<float, 1>;

/// The sum of term(d, at) over [0, count).
template <class Term>
HWY_INLINE float sum_of(std::size_t count, const Term& term) {
  const std::size_t lanes = hn::Lanes(Wide());
  auto sums = hn::Zero(Wide());
  std::size_t at = 0;
  for (; at + lanes <= count; at += lanes) sums = hn::Add(sums, term(Wide(), at));
  float sum = hn::GetLane(hn::SumOfLanes(Wide(), sums));
  for (; at < count; ++at) sum += hn::GetLane(term(Single(), at));
  return sum;
}

/// exp(x), kept clear of overflow and of slow subnormal results.
template <class D, class V>
HWY_INLINE V bounded_exp(D d, V x) {
  return hn::Exp(d, hn::Clamp(x, hn::Set(d, -60.0F), hn::Set(d, 60.0F)));
}

float largest_float(const float* x, std::size_t count) {
  const std::size_t lanes = hn::Lanes(Wide());
  auto tops = hn::Set(Wide(), -std::numeric_limits<float>::infinity());
  std::size_t at = 0;
  for (; at + lanes <= count; at += lanes) tops = hn::Max(tops, hn::LoadU(Wide(), x + at));
  float top = hn::GetLane(hn::MaxOfLanes(Wide(), tops));
  for (; at < count; ++at) top = std::fmax(top, x[at]);
  return top;
}

double log_sum_exp_floats(const float* x, std::size_t count) {
  const float top = largest_float(x, count);
  const float sum = sum_of(count, [&](auto d, std::size_t at) HWY_ATTR {
    const auto below = hn::Sub(hn::LoadU(d, x + at), hn::Set(d, top));
    return hn::IfThenElse(hn::IsNaN(below), below, bounded_exp(d, below));
  });
  return top + std::log(static_cast<double>(sum));
}

}  // namespace polyrope::vlm::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::vlm {

HWY_EXPORT(largest_float);
HWY_EXPORT(log_sum_exp_floats);

float largest(std::span<const float> x) { return HWY_DYNAMIC_DISPATCH(largest_float)(x.data(), x.size()); }

double log_sum_exp(std::span<const float> x) {
  return HWY_DYNAMIC_DISPATCH(log_sum_exp_floats)(x.data(), x.size());
}

}  // namespace polyrope::vlm
#endif
