// What a 4-bit code stands for. After a Hadamard transform, weights are close to normal, and each group of 32
// takes the best of 16 codebooks, which differ in their scale and in how far they lean to one side. The mean
// squared error is 0.006 of the variance, where one codebook of the best 16 levels leaves 0.0095.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/quant/scheme.h"

namespace polyrope::kernels {

inline constexpr int kCodes = 16;
using Codebook = std::array<std::int8_t, kCodes>;

/// Weights are scaled to this norm in their longest half chunk.
inline constexpr float kHalfChunkNormOfInt4 = 109;

/// Rising levels on a cubic. Its constants were fitted to normal samples of that norm.
inline constexpr auto kCodebooks = [] {
  std::array<Codebook, 16> books{};
  for (int book = 0; book < 16; ++book) {
    const int size = book / 4, side = book % 4;
    for (int code = 0; code < kCodes; ++code) {
      const double t = (code - 7.5 + 0.6 * (side - 1.5)) / 7.5;
      const double level = (20.5 + 4.5 * size) * t * (1 + 0.45 * t * t);
      books[book][code] = static_cast<std::int8_t>(level + (level < 0 ? -0.5 : 0.5));
    }
  }
  return books;
}();

// The level nearest to x is at most 1.1 |x| + 3.7 in size, so the levels keep to the limits of
// QuantScheme::kInt8. Before the search x is rounded to halves, which adds at most 0.25 sqrt(32) to its norm.
static_assert(1.1 * (kHalfChunkNormOfInt4 + 1.42) + 3.7 * 5.66 < kHalfChunkNormOfB + 2.83);
static_assert(std::ranges::all_of(kCodebooks, [](const Codebook& book) {
  const auto too_far_apart = [](int low, int high) {
    const int largest = std::max(-low, high);
    return largest > 63 || largest > 1.1 * std::max(low + high, -low - high) / 2 + 3.7;
  };
  return std::ranges::adjacent_find(book, too_far_apart) == book.end();
}));

}  // namespace polyrope::kernels
