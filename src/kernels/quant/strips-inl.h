// Reads the strips of QuantizedWeights. Highway includes this once for each target.
#if defined(POLYROPE_KERNELS_STRIPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POLYROPE_KERNELS_STRIPS_INL_H
#undef POLYROPE_KERNELS_STRIPS_INL_H
#else
#define POLYROPE_KERNELS_STRIPS_INL_H
#endif

#include "kernels/integers-inl.h"
#include "kernels/quant/codebooks.h"
#include "kernels/quant/quantized_weights.h"

#ifdef POLYROPE_INTEGERS
HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

inline constexpr int kStripVectors = kColumnGroup / kLanes;
using Bytes = hn::Repartition<std::int8_t, Floats>;

/// For each byte that chooses two codebooks, their levels plus the zero point.
alignas(kCacheLine) inline constexpr auto kCodebookPairs = [] {
  std::array<std::array<std::int8_t, 2 * kCodes>, 256> pairs{};
  for (int choice = 0; choice < 256; ++choice) {
    for (int i = 0; i < 2 * kCodes; ++i)
      pairs[choice][i] = static_cast<std::int8_t>(
          kCodebooks[i < kCodes ? choice % 16 : choice / 16][i % kCodes] +
          QuantizedWeights{.type = Type::kInt4, .scheme = kFusedScheme}.zero_point());
  }
  return pairs;
}();

/// The codebook for each 16 bytes of a line's `vector`th vector.
template <class D>
HWY_INLINE hn::Vec<D> chosen_codebooks(D d, const std::uint8_t* choices, int vector) {
  if constexpr (hn::MaxLanes(D()) == kCodes) {
    return hn::Load(d, kCodebookPairs[choices[vector / 2]].data() + vector % 2 * kCodes);
  } else if constexpr (hn::MaxLanes(D()) == 2 * kCodes) {
    return hn::Load(d, kCodebookPairs[choices[vector]].data());
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, chosen_codebooks(half, choices, 2 * vector + 1),
                       chosen_codebooks(half, choices, 2 * vector));
  }
}

/// Two consecutive words of one vector of columns, in bytes plus the zero point.
struct WordPair {
  IntegerVector words[2];
};

/// Reads the words 2 x `pair` and 2 x `pair` + 1 of a strip's `vector`th vector.
template <Type kType>
HWY_INLINE WordPair read_strip(const std::byte* strip, Index pair, int vector) {
  const auto line = [&](Index index) HWY_ATTR {
    return hn::Load(Integers(),
                    reinterpret_cast<const std::int32_t*>(strip + index * kCacheLine) + vector * kLanes);
  };
  if constexpr (kType == Type::kInt8) return {{line(1 + 2 * pair), line(2 + 2 * pair)}};
  const auto* choices = reinterpret_cast<const std::uint8_t*>(strip + kCacheLine);
  const auto levels = chosen_codebooks(Bytes(), choices + 2 * pair, vector);
  const IntegerVector codes = line(2 + pair);
  return {{hn::TableLookupBytes(levels, hn::And(codes, hn::Set(Integers(), 0x0F0F0F0F))),
           hn::TableLookupBytes(levels, high_nibbles(codes))}};
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif

#endif
