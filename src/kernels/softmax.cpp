#include "kernels/softmax.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>

#include "kernels/cpu_features.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/softmax.cpp"
#include <hwy/foreach_target.h>

#include "kernels/x86-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// Weights may reach 2^8 before the reference follows, so that rescaling is rare.
constexpr float kHeadroom = 8;

/// Minimax fits of (2^f - 1) / f on [-1/2, 1/2], highest power first.
constexpr std::array kFineFit = {0.00132647274F, 0.00967151297F, 0.0555073375F, 0.240222421F, 0.693146978F};
constexpr std::array kCoarseFit = {0.0550089318F, 0.242210979F, 0.693282929F};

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

HWY_INLINE Vector largest_by_lane(const float* scores, Index count) {
  const Floats d;
  Vector even = load(d, scores);
  Vector odd = load(d, scores + count - kLanes);
  HWY_UNROLL(4)
  for (Index i = kLanes; i + 2 * kLanes <= count; i += 2 * kLanes) {
    even = hn::Max(even, load(d, scores + i));
    odd = hn::Max(odd, load(d, scores + i + kLanes));
  }
  return hn::Max(even, odd);
}

HWY_INLINE void raise_reference(const RunningSoftmax& softmax, Index row, float reference) {
  if (softmax.sums[row] != 0) {
    const Floats d;
    const Vector factor = exp2<kFineFit>(hn::Set(d, softmax.references[row] - reference));
    auto* weighted = static_cast<float*>(softmax.weighted.at(row));
    for (Index i = 0; i < softmax.weighted.width; i += kLanes) {
      store(hn::Mul(load(d, weighted + i), factor), d, weighted + i);
    }
    softmax.sums[row] *= hn::GetLane(factor);
  }
  softmax.references[row] = reference;
}

/// Writes a row's weights and returns their sum by lane. Meanwhile it fetches a `later` row's scores.
template <const auto& kFit>
HWY_INLINE Vector weigh(const float* scores, const float* later, Index count, Vector reference,
                        float* weights) {
  const Floats d;
  Vector sum = hn::Zero(d);
  HWY_UNROLL(4)
  for (Index i = 0; i < count; i += kLanes) {
    hwy::Prefetch(later + i);
    const Vector weight = exp2<kFit>(hn::Sub(load(d, scores + i), reference));
    store(weight, d, weights + i);
    sum = hn::Add(sum, weight);
  }
  return sum;
}

template <const auto& kFit>
HWY_INLINE Vector weigh(const float* scores, const float* later, Index count, Vector reference,
                        Bf16Bits* weights) {
  const Floats d;
  Vector sum = hn::Zero(d);
  [[maybe_unused]] const bool native = cpu_features().bf16;
  for (Index i = 0; i < count; i += 2 * kLanes) {
    hwy::Prefetch(later + i);
    hwy::Prefetch(later + i + kLanes);
    const Vector first = exp2<kFit>(hn::Sub(load(d, scores + i), reference));
    const Vector second = exp2<kFit>(hn::Sub(load(d, scores + i + kLanes), reference));
    sum = hn::Add(sum, hn::Add(first, second));
#ifdef POLYROPE_X86
    if (kLanes == 16 && native) {
      hn::StoreU(native_to_bf16(first, second), Integers(), reinterpret_cast<std::int32_t*>(weights + i));
      continue;
    }
#endif
    store(first, d, weights + i);
    store(second, d, weights + i + kLanes);
  }
  return sum;
}

template <class Weight, const auto& kFit>
void update_softmax_as(const ConstRows scores, const Rows weights, const RunningSoftmax& softmax) {
  const Floats d;
  for (Index first = 0; first < scores.count; first += kLanes) {
    const Index count = std::min(kLanes, scores.count - first);
    RowVectors lanes;
    HWY_ALIGN float reduced[kLanes];
    for (Index i = 0; i < count; ++i) lanes[i] = largest_by_lane(scores.row<float>(first + i), scores.width);
    store(lanes.maxima(count), d, reduced);
    for (Index i = 0, row = first; i < count; ++i, ++row) {
      if (reduced[i] > softmax.references[row] + kHeadroom) raise_reference(softmax, row, reduced[i]);
      lanes[i] =
          weigh<kFit>(scores.row<float>(row), scores.row<float>(std::min(row + kLanes, scores.count - 1)),
                      scores.width, hn::Set(d, softmax.references[row]), weights.row<Weight>(row));
    }
    store(lanes.sums(count), d, reduced);
    for (Index i = 0; i < count; ++i) softmax.sums[first + i] += reduced[i];
  }
}

void update_softmax(ConstRows scores, Rows weights, const RunningSoftmax& softmax) {
  if (weights.type == Type::kBf16) return update_softmax_as<Bf16Bits, kCoarseFit>(scores, weights, softmax);
  if (softmax.coarse) return update_softmax_as<float, kCoarseFit>(scores, weights, softmax);
  update_softmax_as<float, kFineFit>(scores, weights, softmax);
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(update_softmax);

void update_softmax(ConstRows scores, Rows weights, const RunningSoftmax& softmax) {
  HWY_DYNAMIC_DISPATCH(update_softmax)(scores, weights, softmax);
}

}  // namespace polyrope::kernels
#endif
