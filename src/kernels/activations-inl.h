// Activation functions. Highway includes this once for each target.
#if defined(POLYROPE_KERNELS_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POLYROPE_KERNELS_ACTIVATIONS_INL_H
#undef POLYROPE_KERNELS_ACTIVATIONS_INL_H
#else
#define POLYROPE_KERNELS_ACTIVATIONS_INL_H
#endif

#include <numbers>

#include "kernels/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

inline constexpr float kLog2E = std::numbers::log2e_v<float>;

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

HWY_INLINE Vector silu(Vector x) { return sigmoid_unit(x, 1, 0); }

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

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
