#include "kernels/epilogue.h"

#include <algorithm>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/epilogue.cpp"
#include <hwy/foreach_target.h>

#include "kernels/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

constexpr float kLog2E = std::numbers::log2e_v<float>;

/// 2^x, kept clear of overflow and of slow subnormal results.
HWY_INLINE Vector bounded_exp2(Vector x) {
  return exp2<kFineFit>(hn::Clamp(x, hn::Set(Floats(), -80), hn::Set(Floats(), 80)));
}

/// x sigmoid(linear x + cubic x^3), which covers SiLU and both approximations of GELU.
HWY_INLINE Vector sigmoid_unit(Vector x, float linear, float cubic) {
  const Floats d;
  const Vector slope = hn::MulAdd(x, hn::Mul(x, hn::Set(d, -cubic * kLog2E)), hn::Set(d, -linear * kLog2E));
  return hn::Div(x, hn::Add(hn::Set(d, 1), bounded_exp2(hn::Mul(x, slope))));
}

/// x Phi(x), with erfc from Abramowitz and Stegun 7.1.26 (error 1.5e-7).
HWY_INLINE Vector exact_gelu(Vector x) {
  const Floats d;
  const Vector z = hn::Mul(hn::Abs(x), hn::Set(d, 0.70710678F));
  const Vector t = hn::Div(hn::Set(d, 1), hn::MulAdd(z, hn::Set(d, 0.3275911F), hn::Set(d, 1)));
  Vector series = hn::Zero(d);
  for (const float term : {1.061405429F, -1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F}) {
    series = hn::Mul(hn::Add(series, hn::Set(d, term)), t);
  }
  const Vector erfc = hn::Mul(series, bounded_exp2(hn::Mul(hn::Mul(z, z), hn::Set(d, -kLog2E))));
  return hn::MulAdd(hn::Mul(hn::Abs(x), hn::Set(d, -0.5F)), erfc, hn::Max(x, hn::Zero(d)));
}

template <class Activate>
HWY_INLINE void apply_with(const ConstRows sums, const Epilogue epilogue, const Rows out,
                           const Activate& activate) {
  const Floats d;
  for (Index row = 0; row < out.count; ++row) {
    const float* in = sums.row<float>(row);
    float* to = out.row<float>(row);
    const auto biased = [=](Index i)
                            HWY_ATTR { return hn::Add(load(d, in + i), load(d, epilogue.bias + i)); };
    const auto output = [=](Index i) HWY_ATTR {
      const Vector active = activate(biased(i));
      return epilogue.gated ? hn::Mul(active, biased(i + out.width)) : active;
    };
    Index i = 0;
    for (; i + kLanes <= out.width; i += kLanes)
      store(epilogue.accumulate ? hn::Add(output(i), load(d, to + i)) : output(i), d, to + i);
    if (i == out.width) continue;
    HWY_ALIGN float rest[kLanes];
    store(output(i), d, rest);
    for (const float* value = rest; i < out.width; ++i, ++value)
      to[i] = epilogue.accumulate ? to[i] + *value : *value;
  }
}

HWY_FLATTEN void apply_epilogue(ConstRows sums, const Epilogue& epilogue, Rows out) {
  constexpr float kTanhSlope = 1.59576912F;  // 2 sqrt(2 / pi)
  const Activation activation = epilogue.activation;
  if (activation == Activation::kNone)
    return apply_with(sums, epilogue, out, [](Vector x) HWY_ATTR { return x; });
  if (activation == Activation::kGelu)
    return apply_with(sums, epilogue, out, [](Vector x) HWY_ATTR { return exact_gelu(x); });
  float linear = activation == Activation::kQuickGelu ? 1.702F : 1, cubic = 0;
  if (activation == Activation::kTanhGelu) {
    linear = kTanhSlope;
    cubic = kTanhSlope * 0.044715F;
  }
  apply_with(sums, epilogue, out, [=](Vector x) HWY_ATTR { return sigmoid_unit(x, linear, cubic); });
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(apply_epilogue);

void apply_epilogue(ConstRows sums, const Epilogue& epilogue, Rows out) {
  HWY_DYNAMIC_DISPATCH(apply_epilogue)(sums, epilogue, out);
}

}  // namespace polyrope::kernels
#endif
