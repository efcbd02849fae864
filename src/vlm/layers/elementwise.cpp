#include "vlm/layers/elementwise.h"

#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "vlm/layers/elementwise.cpp"
#include <hwy/foreach_target.h>  // before highway.h

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace polyrope::vlm::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Wide = hn::ScalableTag<float>;
using Single = hn::CappedTag<float, 1>;

/// Calls step(d, at) over [0, count): whole vectors, then single lanes.
template <class Step>
HWY_INLINE void sweep(std::size_t count, const Step& step) {
  const std::size_t lanes = hn::Lanes(Wide());
  std::size_t at = 0;
  for (; at + lanes <= count; at += lanes) step(Wide(), at);
  for (; at < count; ++at) step(Single(), at);
}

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

/// x sigmoid(linear x + cubic x^3), which covers SiLU and both approximations of GELU.
template <class D, class V>
HWY_INLINE V sigmoid_unit(D d, V x, float linear, float cubic) {
  const V minus_logit = hn::Mul(x, hn::MulAdd(hn::Mul(x, x), hn::Set(d, -cubic), hn::Set(d, -linear)));
  return hn::Div(x, hn::Add(hn::Set(d, 1.0F), bounded_exp(d, minus_logit)));
}

/// x Phi(x), with erfc from Abramowitz and Stegun 7.1.26 (error 1.5e-7).
template <class D, class V>
HWY_INLINE V exact_gelu(D d, V x) {
  const V z = hn::Mul(hn::Abs(x), hn::Set(d, 0.70710678F));
  const V t = hn::Div(hn::Set(d, 1.0F), hn::MulAdd(z, hn::Set(d, 0.3275911F), hn::Set(d, 1.0F)));
  V series = hn::Zero(d);
  for (const float term : {1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) {
    series = hn::Mul(hn::Add(series, hn::Set(d, term)), t);
  }
  const V erfc = hn::Mul(series, bounded_exp(d, hn::Neg(hn::Mul(z, z))));
  return hn::MulAdd(hn::Mul(hn::Abs(x), hn::Set(d, -0.5F)), erfc, hn::Max(x, hn::Zero(d)));
}

void normalise_floats(const float* x, std::size_t count, const float* weight, const float* bias,
                      float epsilon, float* out) {
  const auto value = [&](auto d, std::size_t at) HWY_ATTR { return hn::LoadU(d, x + at); };
  const float mean = bias == nullptr ? 0 : sum_of(count, value) / count;
  const auto centred = [&](auto d, std::size_t at)
                           HWY_ATTR { return hn::Sub(value(d, at), hn::Set(d, mean)); };
  const auto square = [&](auto d, std::size_t at)
                          HWY_ATTR { return hn::Mul(centred(d, at), centred(d, at)); };
  const float scale = 1 / std::sqrt(sum_of(count, square) / count + epsilon);
  sweep(count, [&](auto d, std::size_t at) HWY_ATTR {
    const auto offset = bias == nullptr ? hn::Zero(d) : hn::LoadU(d, bias + at);
    const auto unit = hn::Mul(centred(d, at), hn::Set(d, scale));
    hn::StoreU(hn::MulAdd(unit, hn::LoadU(d, weight + at), offset), d, out + at);
  });
}

void activate_floats(Activation activation, float* x, std::size_t count, const float* factor) {
  constexpr float kTanhSlope = 1.59576912F;  // 2 sqrt(2 / pi)
  float linear = activation == Activation::kQuickGelu ? 1.702F : 1;
  float cubic = 0;
  if (activation == Activation::kTanhGelu) {
    linear = kTanhSlope;
    cubic = kTanhSlope * 0.044715F;
  }
  sweep(count, [&](auto d, std::size_t at) HWY_ATTR {
    const auto in = hn::LoadU(d, x + at);
    const auto out = activation == Activation::kGelu ? exact_gelu(d, in) : sigmoid_unit(d, in, linear, cubic);
    hn::StoreU(factor == nullptr ? out : hn::Mul(out, hn::LoadU(d, factor + at)), d, x + at);
  });
}

void add_floats(float* x, std::size_t count, const float* addend) {
  sweep(count, [&](auto d, std::size_t at) HWY_ATTR {
    hn::StoreU(hn::Add(hn::LoadU(d, addend + at), hn::LoadU(d, x + at)), d, x + at);
  });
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

HWY_EXPORT(normalise_floats);
HWY_EXPORT(activate_floats);
HWY_EXPORT(add_floats);
HWY_EXPORT(largest_float);
HWY_EXPORT(log_sum_exp_floats);

void normalise_row(std::span<const float> x, const float* weight, const float* bias, float epsilon,
                   float* out) {
  HWY_DYNAMIC_DISPATCH(normalise_floats)(x.data(), x.size(), weight, bias, epsilon, out);
}

void activate_row(Activation activation, std::span<float> x, const float* factor) {
  HWY_DYNAMIC_DISPATCH(activate_floats)(activation, x.data(), x.size(), factor);
}

void add_row(std::span<float> x, const float* addend) {
  HWY_DYNAMIC_DISPATCH(add_floats)(x.data(), x.size(), addend);
}

float largest(std::span<const float> x) { return HWY_DYNAMIC_DISPATCH(largest_float)(x.data(), x.size()); }

double log_sum_exp(std::span<const float> x) {
  return HWY_DYNAMIC_DISPATCH(log_sum_exp_floats)(x.data(), x.size());
}

}  // namespace polyrope::vlm
#endif
