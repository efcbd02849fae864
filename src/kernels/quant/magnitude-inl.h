// Chooses a quantization scale. Highway includes this once for each target.
#if defined(POLYROPE_KERNELS_MAGNITUDE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POLYROPE_KERNELS_MAGNITUDE_INL_H
#undef POLYROPE_KERNELS_MAGNITUDE_INL_H
#else
#define POLYROPE_KERNELS_MAGNITUDE_INL_H
#endif

#include <cmath>
#include <limits>

#include "kernels/quant/scheme.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// The sum of squares and the largest magnitude of a run of numbers, one run in each SIMD lane.
struct Magnitude {
  Vector squares;
  Vector largest;

  HWY_INLINE Magnitude() : squares(hn::Zero(Floats())), largest(hn::Zero(Floats())) {}

  template <bool kSigned = true>
  HWY_INLINE void add(Vector x) {
    squares = hn::MulAdd(x, x, squares);
    largest = hn::Max(largest, kSigned ? hn::Abs(x) : x);
  }
  HWY_INLINE void add(const Magnitude& other) {
    squares = hn::Add(squares, other.squares);
    largest = hn::Max(largest, other.largest);
  }
  /// Keeps the larger of each measure.
  HWY_INLINE void cover(const Magnitude& other) {
    squares = hn::Max(squares, other.squares);
    largest = hn::Max(largest, other.largest);
  }

  /// The smallest scale that keeps `count` numbers within the limits. Where the squares leave f32's range,
  /// the largest element bounds the norm.
  HWY_INLINE Vector scale(Index count, QuantLimits limits) const {
    const Floats d;
    const auto elements = static_cast<float>(count);
    const Vector root = hn::Sqrt(hn::Add(squares, hn::Set(d, elements * std::numeric_limits<float>::min())));
    const Vector bound = hn::MulAdd(largest, hn::Set(d, std::sqrt(elements)), hn::Set(d, 1e-30F));
    const Vector by_norm =
        hn::Mul(hn::IfThenElse(hn::Lt(bound, root), bound, root), hn::Set(d, 1 / limits.norm));
    const Vector by_element = hn::Mul(largest, hn::Set(d, 1 / limits.element));
    return hn::IfThenElse(hn::Gt(by_element, by_norm), by_element, by_norm);
  }
};

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
