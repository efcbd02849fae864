// Reads packed panels of every type as f32 lanes. Highway includes this once for each target.
#if defined(POLYROPE_KERNELS_PANELS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POLYROPE_KERNELS_PANELS_INL_H
#undef POLYROPE_KERNELS_PANELS_INL_H
#else
#define POLYROPE_KERNELS_PANELS_INL_H
#endif

#include <bit>
#include <type_traits>

#include "kernels/panels.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// Calls `visit` with the packed type as a constant.
template <class Visit>
HWY_INLINE void with_packed_type(Type type, const Visit& visit) {
  if (type == Type::kF32) return visit(std::integral_constant<Type, Type::kF32>());
  if (type == Type::kBf16) return visit(std::integral_constant<Type, Type::kBf16>());
  if (type == Type::kF16) return visit(std::integral_constant<Type, Type::kF16>());
  visit(std::integral_constant<Type, Type::kInt8>());
}

/// The first and the second bf16 of each word.
HWY_INLINE Vector low_bf16(hn::Vec<Words> words) { return hn::BitCast(Floats(), hn::ShiftLeft<16>(words)); }
HWY_INLINE Vector high_bf16(hn::Vec<Words> words) {
  return hn::BitCast(Floats(), hn::And(words, hn::Set(Words(), 0xFFFF0000U)));
}

/// Walks down `kVectors` vectors of adjacent columns, a pair of rows at a time.
template <Type kType, int kVectors>
class PanelReader {
 public:
  /// Starts at the pair that holds `row`.
  HWY_INLINE PanelReader(const Panels& panels, Index row, Index column)
      : row_bytes_(panels.panel_width * size_of(kType)),
        quantizations_(kType == Type::kInt8 ? panels.quantizations() + round_down(row, 2) : nullptr) {
    for (int v = 0; v < kVectors; ++v) pairs_[v] = panels.element(round_down(row, 2), column + v * kLanes);
  }

  /// One vector of the pair's first (0) or second (1) row.
  template <int kRow>
  HWY_INLINE Vector read(int vector) const {
    const std::byte* pair = pairs_[vector];
    if constexpr (kType == Type::kF32) {
      return load(Floats(), reinterpret_cast<const float*>(pair + kRow * row_bytes_));
    } else if constexpr (kType == Type::kF16) {
      return load(Floats(), reinterpret_cast<const F16Bits*>(pair + kRow * row_bytes_));
    } else if constexpr (kType == Type::kBf16) {
      const auto words = hn::LoadU(Words(), reinterpret_cast<const std::uint32_t*>(pair));
      return kRow == 0 ? low_bf16(words) : high_bf16(words);
    } else {
      const auto both = hn::PromoteTo(
          hn::RebindToSigned<Floats>(),
          hn::LoadU(hn::Rebind<std::int16_t, Floats>(), reinterpret_cast<const std::int16_t*>(pair)));
      const auto wide = hn::ShiftRight<24>(hn::ShiftLeft<kRow == 0 ? 24 : 16>(both));
      const auto range = hn::Set(Words(), std::bit_cast<std::uint32_t>(quantizations_[kRow]));
      return hn::MulAdd(hn::ConvertTo(Floats(), wide), low_bf16(range), high_bf16(range));
    }
  }

  HWY_INLINE void next_pair() {
    HWY_UNROLL(8)
    for (const std::byte*& pair : pairs_) pair += 2 * row_bytes_;
    if constexpr (kType == Type::kInt8) quantizations_ += 2;
  }

 private:
  const std::byte* pairs_[kVectors];
  Index row_bytes_;
  const RowQuantization* quantizations_;
};

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
