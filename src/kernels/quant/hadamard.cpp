#include "kernels/quant/hadamard.h"

#include <array>
#include <cstdint>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quant/hadamard.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// Arbitrary signs, times the 1/8 that makes the transform orthonormal. Without them, a mean that all
/// channels share would pile up in the first.
constexpr auto kSigns = [] {
  constexpr std::uint64_t kNegative = 0x9E3779B97F4A7C15;
  std::array<float, kHadamardWidth> signs{};
  for (Index i = 0; i < kHadamardWidth; ++i) signs[i] = (kNegative >> i & 1) != 0 ? -0.125F : 0.125F;
  return signs;
}();

constexpr int kVectors = kHadamardWidth / kLanes;

/// Replaces each two channels that are `kApart` apart with their sum and difference, and then does the same
/// at twice the distance.
template <int kApart = 1>
HWY_INLINE void butterflies(Vector (&x)[kVectors]) {
  if constexpr (kApart < kLanes) {
    const Floats d;
    const hn::RebindToSigned<Floats> integers;
    const auto lane = hn::Iota(integers, 0), bit = hn::Set(integers, kApart);
    const auto partner = hn::IndicesFromVec(d, hn::Xor(lane, bit));
    const Vector sign =
        hn::IfThenElse(hn::RebindMask(d, hn::TestBit(lane, bit)), hn::Set(d, -1), hn::Set(d, 1));
    HWY_UNROLL(8)
    for (Vector& each : x) each = hn::MulAdd(each, sign, hn::TableLookupLanes(each, partner));
  } else {
    constexpr int kStep = kApart / kLanes;
    HWY_UNROLL(8)
    for (int v = 0; v < kVectors; ++v) {
      if ((v & kStep) != 0) continue;
      const Vector sum = hn::Add(x[v], x[v + kStep]);
      x[v + kStep] = hn::Sub(x[v], x[v + kStep]);
      x[v] = sum;
    }
  }
  if constexpr (2 * kApart < kHadamardWidth) butterflies<2 * kApart>(x);
}

void transform(const Rows rows, const float* factors, bool inverse) {
  const Floats d;
  for (Index row = 0; row < rows.count; ++row) {
    for (Index first = 0; first < rows.width; first += kHadamardWidth) {
      float* at = rows.row<float>(row) + first;
      Vector x[kVectors];
      const auto apply_factors = [&]() HWY_ATTR {
        HWY_UNROLL(8)
        for (int v = 0; v < kVectors; ++v)
          x[v] = hn::Mul(hn::Mul(x[v], load(d, factors + first + v * kLanes)), load(d, &kSigns[v * kLanes]));
      };
      HWY_UNROLL(8)
      for (int v = 0; v < kVectors; ++v) x[v] = load(d, at + v * kLanes);
      if (!inverse) apply_factors();
      butterflies(x);
      if (inverse) apply_factors();
      HWY_UNROLL(8)
      for (int v = 0; v < kVectors; ++v) store(x[v], d, at + v * kLanes);
    }
  }
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(transform);

void hadamard(Rows rows, const float* factors) { HWY_DYNAMIC_DISPATCH(transform)(rows, factors, false); }
void inverse_hadamard(Rows rows, const float* factors) {
  HWY_DYNAMIC_DISPATCH(transform)(rows, factors, true);
}

}  // namespace polyrope::kernels
#endif
