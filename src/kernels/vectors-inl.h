// Loads and stores of every tensor type as f32 lanes. Highway includes this once for each target.
#if defined(POLYROPE_KERNELS_VECTORS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POLYROPE_KERNELS_VECTORS_INL_H
#undef POLYROPE_KERNELS_VECTORS_INL_H
#else
#define POLYROPE_KERNELS_VECTORS_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>

#include "kernels/rows.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Words = hn::RebindToUnsigned<Floats>;
using Vector = hn::Vec<Floats>;
/// A word is one integer, two of 16 bits or four of 8.
using Integers = hn::RebindToSigned<Floats>;
using IntegerVector = hn::Vec<Integers>;
inline constexpr Index kLanes = hn::MaxLanes(Floats());
/// How many vectors fit the registers.
inline constexpr int kRegisters = kLanes >= 16 || HWY_ARCH_ARM_A64 ? 32 : 16;

/// The two 16-bit formats, as types to overload on.
enum class Bf16Bits : std::uint16_t {};
enum class F16Bits : std::uint16_t {};

/// Calls `visit` with a value of the element type.
template <class Visit>
HWY_INLINE void with_element(Type type, const Visit& visit) {
  if (type == Type::kF32) return visit(float{});
  if (type == Type::kBf16) return visit(Bf16Bits{});
  visit(F16Bits{});
}

/// Covers [0, count) with calls of `step(tag, index)`: whole vectors, then ever narrower ones.
template <Index kWidth = kLanes, class Step>
HWY_INLINE void for_each_vector(Index count, const Step& step, Index index = 0) {
  for (; index + kWidth <= count; index += kWidth) step(hn::CappedTag<float, kWidth>(), index);
  if constexpr (kWidth > 1) {
    if (index < count) for_each_vector<(kWidth > 4 ? kWidth / 2 : 1)>(count, step, index);
  }
}

/// A vector for each of up to kLanes rows. Reducing them together takes a third of the instructions.
class RowVectors {
 public:
  HWY_INLINE RowVectors() {}  // NOLINT(*-member-init, *-equals-default): a row is set before it is read

  HWY_INLINE Vector& operator[](Index row) { return rows_[row]; }
  /// Lane i holds the sum, or the largest, of row i's lanes. Lanes past `count` hold zero.
  HWY_INLINE Vector sums(Index count) { return reduce<false>(count); }
  HWY_INLINE Vector maxima(Index count) { return reduce<true>(count); }

 private:
  template <bool kLargest>
  HWY_INLINE Vector reduce(Index count) {
    for (Index row = count; row < kLanes; ++row) rows_[row] = hn::Zero(Floats());
    return fold<kLargest, kLanes>(rows_);
  }

  template <bool kLargest, Index kCount>
  static HWY_INLINE Vector fold(const Vector* rows) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (kCount > 1) {
      const Vector low = fold<kLargest, kCount / 2>(rows),
                   high = fold<kLargest, kCount / 2>(rows + kCount / 2);
      const Vector even = hn::ConcatEven(Floats(), high, low), odd = hn::ConcatOdd(Floats(), high, low);
      return kLargest ? hn::Max(even, odd) : hn::Add(even, odd);
    }
#endif
    return *rows;
  }

  Vector rows_[kLanes];
};

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const float* from) {
  return hn::LoadU(d, from);
}

template <class D>
HWY_INLINE void store(hn::Vec<D> value, D d, float* to) {
  hn::StoreU(value, d, to);
}

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const Bf16Bits* from) {
  const auto bits = hn::LoadU(hn::Rebind<std::uint16_t, D>(), reinterpret_cast<const std::uint16_t*>(from));
  return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), bits)));
}

/// Rounds to the nearest bf16, with ties to even, and leaves it in the upper half of each word. Highway's own
/// conversion truncates. A NaN stays one only if its lower half is zero, as it is for one that came from
/// bf16.
template <class D>
HWY_INLINE hn::Vec<hn::RebindToUnsigned<D>> round_to_bf16(hn::Vec<D> value, D /*d*/) {
  const hn::RebindToUnsigned<D> words;
  const auto bits = hn::BitCast(words, value);
  const auto odd = hn::TestBit(bits, hn::Set(words, 0x10000));
#if HWY_TARGET == HWY_AVX2  // a true mask is -1 there, and subtracting it is faster than a blend
  return hn::Sub(hn::Add(bits, hn::Set(words, 0x7FFF)), hn::VecFromMask(words, odd));
#else
  return hn::Add(bits, hn::IfThenElse(odd, hn::Set(words, 0x8000), hn::Set(words, 0x7FFF)));
#endif
}

template <class D>
HWY_INLINE void store(hn::Vec<D> value, D d, Bf16Bits* to) {
  const hn::RebindToUnsigned<D> words;
  const hn::Rebind<std::uint16_t, D> halves;
  const auto kept = hn::IfThenElse(hn::RebindMask(words, hn::Eq(value, value)),
                                   hn::ShiftRight<16>(round_to_bf16(value, d)), hn::Set(words, 0x7FC0));
  hn::StoreU(hn::DemoteTo(halves, hn::BitCast(hn::RebindToSigned<D>(), kept)), halves,
             reinterpret_cast<std::uint16_t*>(to));
}

#if HWY_TARGET == HWY_SCALAR || HWY_TARGET == HWY_EMU128

// Highway's portable f16 truncates, and loses infinities.
template <class D>
HWY_INLINE hn::Vec<D> load(D d, const F16Bits* from) {
  float lanes[kLanes];
  for (size_t i = 0; i < hn::Lanes(d); ++i) lanes[i] = f16_to_f32(static_cast<std::uint16_t>(from[i]));
  return hn::LoadU(d, lanes);
}

template <class D>
HWY_INLINE void store(hn::Vec<D> value, D d, F16Bits* to) {
  float lanes[kLanes];
  hn::StoreU(value, d, lanes);
  for (size_t i = 0; i < hn::Lanes(d); ++i) to[i] = F16Bits{f32_to_f16(lanes[i])};
}

#else

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const F16Bits* from) {
  const hn::Rebind<hwy::float16_t, D> halves;
  return hn::PromoteTo(d, hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from)));
}

template <class D>
HWY_INLINE void store(hn::Vec<D> value, D /*d*/, F16Bits* to) {
  const hn::Rebind<hwy::float16_t, D> halves;
  hn::StoreU(hn::DemoteTo(halves, value), halves, reinterpret_cast<hwy::float16_t*>(to));
}

#endif

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
