#pragma once

#include <cstdint>
#include <span>

#include "polyrope/types.h"

namespace polyrope {

/// Pillow's fixed point: 8 bits of pixel and 2 of headroom for overshoot leave 22 of a 32-bit sum.
inline constexpr int kWeightBits = 22;
inline constexpr int kBgr = 3;
/// filter_across() takes this many rows at once, so that each weight is loaded once for them all.
inline constexpr int kRowsAtOnce = 4;

/// One output sample: a weighted sum of the input samples from `first` on, rounded and clamped to 8 bits.
struct Taps {
  Index first = 0;
  std::span<const std::int32_t> weights;
};

/// Filters kRowsAtOnce rows of BGR pixels along their length. A pixel is moved as four bytes, so every row of
/// `in` and `out` needs one spare byte at its end.
void filter_across(const std::uint8_t* in, Index in_stride, std::span<const Taps> columns, std::uint8_t* out,
                   Index out_stride);

/// Filters the rows of `in` into the one row `out`.
void filter_down(const std::uint8_t* in, Index in_stride, const Taps& rows, std::span<std::uint8_t> out);

}  // namespace polyrope
