// The integer and bf16 instructions of AVX2 and AVX-512 that Highway 1.0 lacks. Highway includes this once
// for each target.
#if defined(POLYROPE_KERNELS_X86_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POLYROPE_KERNELS_X86_INL_H
#undef POLYROPE_KERNELS_X86_INL_H
#else
#define POLYROPE_KERNELS_X86_INL_H
#endif

#include <array>

#include "kernels/quant/scheme.h"
#include "kernels/vectors-inl.h"

#undef POLYROPE_X86
#if HWY_ARCH_X86 && HWY_TARGET == HWY_AVX2
#define POLYROPE_X86(instruction) _mm256_##instruction
#elif HWY_ARCH_X86 && HWY_TARGET < HWY_AVX2
#define POLYROPE_X86(instruction) _mm512_##instruction
#endif

#ifdef POLYROPE_X86
HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// The scheme of the bytes that add_fused_dot() takes.
inline constexpr QuantScheme kFusedScheme = QuantScheme::kVnniInt8;
/// int16 is multiplied whole.
inline constexpr int kInt16Parts = 1;
inline constexpr float kLargestInt16 = kInt16Limits.element;

HWY_INLINE IntegerVector nearest(Vector x) { return {POLYROPE_X86(cvtps_epi32)(x.raw)}; }
HWY_INLINE IntegerVector truncated(Vector x) { return {POLYROPE_X86(cvttps_epi32)(x.raw)}; }

/// Reads no lane outside the mask.
template <class D>
HWY_INLINE hn::Vec<D> masked_load(hn::Mask<D> mask, D d, const hn::TFromD<D>* from) {
  return hn::MaskedLoad(mask, d, from);
}

/// In each word, the sum of its two int16 products.
HWY_INLINE IntegerVector dot_int16(IntegerVector a, IntegerVector b) {
  return {POLYROPE_X86(madd_epi16)(a.raw, b.raw)};
}
/// In each half of a word, the sum of its two products of a's uint8 and b's int8. It saturates.
HWY_INLINE IntegerVector dot_int8(IntegerVector a, IntegerVector b) {
  return {POLYROPE_X86(maddubs_epi16)(a.raw, b.raw)};
}
/// Adds each half of a word apart, modulo 2^16.
HWY_INLINE IntegerVector add_halves(IntegerVector a, IntegerVector b) {
  return {POLYROPE_X86(add_epi16)(a.raw, b.raw)};
}
/// The sum of each word's two halves.
HWY_INLINE IntegerVector widen_halves(IntegerVector halves) {
  return dot_int16(halves, hn::Set(Integers(), 0x00010001));
}

/// Adds the dots of `a` with two vectors to two sums: dot_int16() in words, or dot_int8() in halves. It is
/// written out for its order, two products and then two sums, which Zen 3 runs 15% faster than any other.
template <bool kInt8>
HWY_INLINE void add_dots(IntegerVector a, IntegerVector b0, IntegerVector b1, IntegerVector& sum0,
                         IntegerVector& sum1) {
  auto first = sum0.raw, second = sum1.raw, word = a.raw;
  decltype(word) dot;
#define POLYROPE_ADD_DOTS(multiply, add)                                                      \
  asm(multiply " %4, %2, %3\n" multiply " %5, %2, %2\n" add " %3, %0, %0\n" add " %2, %1, %1" \
      : "+v"(first), "+v"(second), "+&v"(word), "=&v"(dot)                                    \
      : "v"(b0.raw), "v"(b1.raw))
  if constexpr (kInt8) {
    POLYROPE_ADD_DOTS("vpmaddubsw", "vpaddw");
  } else {
    POLYROPE_ADD_DOTS("vpmaddwd", "vpaddd");
  }
#undef POLYROPE_ADD_DOTS
  sum0 = {first};
  sum1 = {second};
}

/// VNNI: adds to each word its two int16 products, or its four of a's uint8 and b's int8. It is written out
/// so that one target serves CPUs with and without it.
template <bool kInt8>
HWY_INLINE void add_fused_dot(IntegerVector a, IntegerVector b, IntegerVector& sum) {
  auto words = sum.raw;
  // AVX-VNNI has the same mnemonics as AVX-512 VNNI, and the assembler would choose the latter.
#if HWY_TARGET == HWY_AVX2
#define POLYROPE_FUSED_DOT(name) asm("%{vex%} " name " %2, %1, %0" : "+x"(words) : "x"(a.raw), "x"(b.raw))
#else
#define POLYROPE_FUSED_DOT(name) asm(name " %2, %1, %0" : "+v"(words) : "v"(a.raw), "v"(b.raw))
#endif
  if constexpr (kInt8) {
    POLYROPE_FUSED_DOT("vpdpbusd");
  } else {
    POLYROPE_FUSED_DOT("vpdpwssd");
  }
#undef POLYROPE_FUSED_DOT
  sum = {words};
}

/// Adds the dots of unsigned weights and signed inputs to `sum`: in words, or without VNNI in halves. It is
/// written out, since GCC would regroup the sums and run out of registers.
template <bool kFused>
HWY_INLINE void add_byte_dot(IntegerVector weights, IntegerVector inputs, IntegerVector& sum) {
  if constexpr (kFused) return add_fused_dot<true>(weights, inputs, sum);
  auto halves = sum.raw;
  decltype(halves) dot;
  asm("vpmaddubsw %3, %2, %1\nvpaddw %1, %0, %0"
      : "+v"(halves), "=&v"(dot)
      : "v"(weights.raw), "v"(inputs.raw));
  sum = {halves};
}

HWY_INLINE IntegerVector high_nibbles(IntegerVector bytes) {
  return hn::And(hn::ShiftRight<4>(bytes), hn::Set(Integers(), 0x0F0F0F0F));
}

/// One vector of a column group of int8 panels, with a pair of rows in each word, widened to int16.
HWY_INLINE IntegerVector read_stored(const std::byte* group, int vector) {
  const hn::Repartition<std::int16_t, Floats> halves;
  const hn::Rebind<std::int8_t, decltype(halves)> bytes;
  const auto* pairs = reinterpret_cast<const std::int8_t*>(group) + vector * 2 * kLanes;
  return hn::BitCast(Integers(), hn::PromoteTo(halves, hn::LoadU(bytes, pairs)));
}

/// AVX-512 bf16: rounds two vectors as round_to_bf16() does, but flushes denormals, into one.
HWY_INLINE IntegerVector native_to_bf16(Vector first, Vector second) {
  decltype(IntegerVector::raw) both;
  asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both) : "v"(first.raw), "v"(second.raw));
  return {both};
}

/// AVX-512 bf16: adds both halves of each word to a lane of `sum`.
HWY_INLINE Vector native_add_bf16(IntegerVector pairs, Vector sum) {
  auto lanes = sum.raw;
  asm("vdpbf16ps %2, %1, %0" : "+v"(lanes) : "v"(pairs.raw), "v"(hn::Set(Integers(), 0x3F803F80).raw));
  return {lanes};
}

/// x86 narrows `kVectors` vectors 128 bits at a time. This puts the words back in order.
template <int kVectors>
HWY_INLINE IntegerVector in_order(IntegerVector narrowed) {
  static constexpr auto kSources = [] {
    constexpr int kRun = 4 / kVectors;
    std::array<std::int32_t, kLanes> sources{};
    for (int word = 0; word < kLanes; ++word) {
      const int vector = word / (kLanes / kVectors), place = word % (kLanes / kVectors);
      sources[word] = place / kRun * 4 + vector * kRun + place % kRun;
    }
    return sources;
  }();
  return hn::TableLookupLanes(narrowed, hn::SetTableIndices(Integers(), kSources.data()));
}

HWY_INLINE IntegerVector to_int16(IntegerVector a, IntegerVector b) {
  return in_order<2>({POLYROPE_X86(packs_epi32)(a.raw, b.raw)});
}
/// Saturates to uint8.
HWY_INLINE IntegerVector to_bytes(const IntegerVector (&x)[4]) {
  return in_order<4>({POLYROPE_X86(packus_epi16)(POLYROPE_X86(packs_epi32)(x[0].raw, x[1].raw),
                                                 POLYROPE_X86(packs_epi32)(x[2].raw, x[3].raw))});
}

/// In each lane, the sum of the lanes whose bytes to_bytes() puts in the same half of a word.
HWY_INLINE Vector sum_by_half(Vector x) {
  x = hn::Add(x, hn::Shuffle2301(x));
  x = hn::Add(x, hn::SwapAdjacentBlocks(x));
  if constexpr (kLanes > 8) x = hn::Add(x, hn::ConcatLowerUpper(Floats(), x, x));
  return x;
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
