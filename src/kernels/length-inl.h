// Chooses the value of one code. Highway includes this once for each target.
#if defined(POLYROPE_KERNELS_LENGTH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef POLYROPE_KERNELS_LENGTH_INL_H
#undef POLYROPE_KERNELS_LENGTH_INL_H
#else
#define POLYROPE_KERNELS_LENGTH_INL_H
#endif

#include <cmath>
#include <limits>

#include "kernels/codes.h"
#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

// Rounding adds at most 0.5 to each of the 32 codes in half a chunk, and dithering 1. By Cauchy and Schwarz,
// no sum then passes (140 + 2.83) x (223 + 5.66) < 2^15.
inline constexpr float kHalfChunkLengthOfB = 140;
inline constexpr float kHalfChunkLengthOfA = 223;
inline constexpr float kAnyLength = 1e6;
inline constexpr CodeLimits kInt16Limits{.element = 32767, .length = 32767};

/// Measures a vector in each lane.
struct Length {
  Vector squares;
  Vector largest;

  HWY_INLINE Length() : squares(hn::Zero(Floats())), largest(hn::Zero(Floats())) {}

  template <bool kSigned = true>
  HWY_INLINE void add(Vector x) {
    squares = hn::MulAdd(x, x, squares);
    largest = hn::Max(largest, kSigned ? hn::Abs(x) : x);
  }
  HWY_INLINE void add(const Length& other) {
    squares = hn::Add(squares, other.squares);
    largest = hn::Max(largest, other.largest);
  }
  /// Measures the longer of the two from here on.
  HWY_INLINE void cover(const Length& other) {
    squares = hn::Max(squares, other.squares);
    largest = hn::Max(largest, other.largest);
  }

  /// The least value of one code. Where the squares leave f32's range, the largest element bounds the length.
  HWY_INLINE Vector step(Index count, CodeLimits limits) const {
    const Floats d;
    const auto elements = static_cast<float>(count);
    const Vector root = hn::Sqrt(hn::Add(squares, hn::Set(d, elements * std::numeric_limits<float>::min())));
    const Vector bound = hn::MulAdd(largest, hn::Set(d, std::sqrt(elements)), hn::Set(d, 1e-30F));
    const Vector by_length =
        hn::Mul(hn::IfThenElse(hn::Lt(bound, root), bound, root), hn::Set(d, 1 / limits.length));
    const Vector by_element = hn::Mul(largest, hn::Set(d, 1 / limits.element));
    return hn::IfThenElse(hn::Gt(by_element, by_length), by_element, by_length);
  }
};

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
