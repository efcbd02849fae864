// The exponential in base 2. Highway includes this once for each target.
#if defined(POLYROPE_KERNELS_EXP_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POLYROPE_KERNELS_EXP_INL_H
#undef POLYROPE_KERNELS_EXP_INL_H
#else
#define POLYROPE_KERNELS_EXP_INL_H
#endif

#include <array>

#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// Minimax fits of (2^f - 1) / f on [-1/2, 1/2], highest power first.
inline constexpr std::array kFineFit = {0.00132647274F, 0.00967151297F, 0.0555073375F, 0.240222421F,
                                        0.693146978F};
inline constexpr std::array kCoarseFit = {0.0550089318F, 0.242210979F, 0.693282929F};

/// The larger of the two, but NaN if `x` is. x86's own maximum does just that.
HWY_INLINE Vector at_least(Vector floor, Vector x) {
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) return hn::Max(floor, x);
  return hn::IfThenElse(hn::Lt(x, floor), floor, x);
}

/// 2^x for x in [-1/2, 1/2].
template <const auto& kFit>
HWY_INLINE Vector exp2_near_zero(Vector x) {
  const Floats d;
  Vector fit = hn::Set(d, kFit[0]);
  HWY_UNROLL(4)
  for (size_t i = 1; i < kFit.size(); ++i) fit = hn::MulAdd(fit, x, hn::Set(d, kFit[i]));
  return hn::MulAdd(fit, x, hn::Set(d, 1.0F));
}

/// 2^x for x <= 127, with denormals flushed. Gives exactly 0 from -126.5 down, and NaN for NaN.
template <const auto& kFit>
HWY_INLINE Vector exp2(Vector x) {
#if HWY_ARCH_X86 && HWY_TARGET < HWY_AVX2
  const Vector fraction{_mm512_reduce_ps(x.raw, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)};
  return {_mm512_scalef_ps(exp2_near_zero<kFit>(fraction).raw, hn::Sub(x, fraction).raw)};
#else
  const Floats d;
  // Adding this leaves round(x) + 127, the exponent field of 2^round(x), in the lowest bits.
  const Vector shifter = hn::Set(d, 0x1.8p23F + 127);
  x = at_least(hn::Set(d, -127.0F), x);
  const Vector shifted = hn::Add(x, shifter);
  const Vector whole = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(Words(), shifted)));
  return hn::Mul(whole, exp2_near_zero<kFit>(hn::Sub(x, hn::Sub(shifted, shifter))));
#endif
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
