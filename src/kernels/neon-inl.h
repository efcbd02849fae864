// The integer instructions of AArch64 that Highway 1.0 lacks. Highway includes this once for each target.
#if defined(POLYROPE_KERNELS_NEON_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POLYROPE_KERNELS_NEON_INL_H
#undef POLYROPE_KERNELS_NEON_INL_H
#else
#define POLYROPE_KERNELS_NEON_INL_H
#endif

#include "kernels/quant/scheme.h"
#include "kernels/vectors-inl.h"

#undef POLYROPE_NEON
#if HWY_ARCH_ARM_A64 && HWY_TARGET == HWY_NEON
#define POLYROPE_NEON
#endif

#ifdef POLYROPE_NEON
HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// The scheme of the bytes that add_fused_dot() takes.
inline constexpr QuantScheme kFusedScheme = QuantScheme::kNeonInt8;
/// The products of int16 are no faster than those of f32. So to_int16() splits each number into two signed
/// bytes, 256 x high + low, which are multiplied apart.
inline constexpr int kInt16Parts = 2;
inline constexpr float kLargestInt16 = 256 * 127;

HWY_INLINE IntegerVector nearest(Vector x) { return hn::NearestInt(x); }
HWY_INLINE IntegerVector truncated(Vector x) { return hn::ConvertTo(Integers(), x); }

/// Reads no lane outside the mask, unlike Highway's MaskedLoad here.
template <class D>
HWY_INLINE hn::Vec<D> masked_load(hn::Mask<D> mask, D d, const hn::TFromD<D>* from) {
  if (hn::AllTrue(d, mask)) return hn::LoadU(d, from);
  std::uint8_t bits[8];
  hn::StoreMaskBits(d, mask, bits);
  hn::TFromD<D> lanes[kLanes];
  for (int i = 0; i < kLanes; ++i) lanes[i] = (bits[0] >> i & 1) != 0 ? from[i] : 0;
  return hn::LoadU(d, lanes);
}

/// In each half of a word, the sum of its two products of int8. No two may be -128 x -128.
HWY_INLINE IntegerVector dot_int8(IntegerVector a, IntegerVector b) {
  const int8x16_t x = vreinterpretq_s8_s32(a.raw), y = vreinterpretq_s8_s32(b.raw);
  return IntegerVector(
      vreinterpretq_s32_s16(vpaddq_s16(vmull_s8(vget_low_s8(x), vget_low_s8(y)), vmull_high_s8(x, y))));
}
/// The sum of each word's two halves.
HWY_INLINE IntegerVector widen_halves(IntegerVector halves) {
  return IntegerVector(vpaddlq_s16(vreinterpretq_s16_s32(halves.raw)));
}

/// SDOT: adds to each word its four products of int8. All words of `a` are alike, so it takes the form with
/// one word, which needs no broadcast. It is written out so that one target serves CPUs with and without it.
template <bool kInt8>
HWY_INLINE void add_fused_dot(IntegerVector a, IntegerVector b, IntegerVector& sum) {
  static_assert(kInt8);
  int32x4_t words = sum.raw;
  asm(".arch_extension dotprod\nsdot %0.4s, %1.16b, %2.4b[0]"
      : "+w"(words)
      : "w"(b.raw), "w"(hn::GetLane(a)));
  sum = IntegerVector(words);
}

/// Adds the dots of a vector of weights with one word of inputs. Without SDOT, four instructions give its
/// bits.
template <bool kFused>
HWY_INLINE void add_byte_dot(IntegerVector weights, IntegerVector inputs, IntegerVector& sum) {
  if constexpr (kFused) return add_fused_dot<true>(inputs, weights, sum);
  sum = IntegerVector(vpadalq_s16(sum.raw, vreinterpretq_s16_s32(dot_int8(inputs, weights).raw)));
}

/// Adds the dots of `a` with two vectors to two sums, without SDOT.
template <bool kInt8>
HWY_INLINE void add_dots(IntegerVector a, IntegerVector b0, IntegerVector b1, IntegerVector& sum0,
                         IntegerVector& sum1) {
  static_assert(kInt8);
  add_byte_dot<false>(b0, a, sum0);
  add_byte_dot<false>(b1, a, sum1);
}

HWY_INLINE IntegerVector high_nibbles(IntegerVector bytes) {
  return hn::BitCast(Integers(),
                     hn::ShiftRight<4>(hn::BitCast(hn::Repartition<std::uint8_t, Floats>(), bytes)));
}

/// One vector of a column group of int8 panels, with four rows in each word: two pairs, zipped.
HWY_INLINE IntegerVector read_stored(const std::byte* group, int vector) {
  const hn::Repartition<std::int16_t, Floats> d;
  const auto* pairs = reinterpret_cast<const std::int16_t*>(group) + vector / 2 * 2 * kLanes;
  const auto upper = hn::LoadU(d, pairs), lower = hn::LoadU(d, pairs + 4 * kLanes);
  return hn::BitCast(Integers(), vector % 2 == 0 ? hn::InterleaveLower(d, upper, lower)
                                                 : hn::InterleaveUpper(d, upper, lower));
}

/// For each vector, a word of its low bytes and then a word of its high ones.
HWY_INLINE IntegerVector to_int16(IntegerVector a, IntegerVector b) {
  const int16x8_t both = vqmovn_high_s32(vqmovn_s32(a.raw), b.raw);
  const int32x2_t low = vreinterpret_s32_s8(vmovn_s16(both)),
                  high = vreinterpret_s32_s8(vqrshrn_n_s16(both, 8));
  return IntegerVector(vcombine_s32(vzip1_s32(low, high), vzip2_s32(low, high)));
}
/// Saturates to int8.
HWY_INLINE IntegerVector to_bytes(const IntegerVector (&x)[4]) {
  return IntegerVector(
      vreinterpretq_s32_s8(vqmovn_high_s16(vqmovn_s16(vqmovn_high_s32(vqmovn_s32(x[0].raw), x[1].raw)),
                                           vqmovn_high_s32(vqmovn_s32(x[2].raw), x[3].raw))));
}

/// In each lane, the sum of the lanes whose bytes to_bytes() puts in the same half of a word.
HWY_INLINE Vector sum_by_half(Vector x) { return hn::Add(x, hn::Shuffle2301(x)); }

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
