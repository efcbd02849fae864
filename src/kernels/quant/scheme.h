// The ways in which the two sides of a product c = a b become integers.
#pragma once

#include "polyrope/types.h"

namespace polyrope::kernels {

enum class QuantScheme {
  /// Stands in for bf16 on CPUs that lack it. Each row of a and each column of b is scaled to a Euclidean
  /// norm of 2^15, so no sum overflows. For 256 elements of like size, the error is a tenth of bf16's.
  kInt16,
  /// a as in kInt16, against panels that are already stored in int8.
  kStoredInt8,
  /// For CPUs without VNNI, which add the products of bytes in 16 bits. b has 7 bits, so that no pair of
  /// products saturates, and the norms of both sides are bounded in each half chunk, so that no sum
  /// overflows.
  kInt8,
  /// VNNI adds in 32 bits, so both sides use all 8.
  kVnniInt8,
  /// As kVnniInt8, in oneDNN's panels.
  kOneDnnInt8,
  /// In oneDNN's panels without VNNI, where pairs of products could saturate unless b has 7 bits.
  kOneDnnInt7,
  /// NEON multiplies only bytes of like sign, so both sides are signed and neither has a zero point. That
  /// leaves attention weights 7 bits.
  kNeonInt8,
};

constexpr bool in_bytes(QuantScheme scheme) {
  return scheme != QuantScheme::kInt16 && scheme != QuantScheme::kStoredInt8;
}

/// Whether b's bytes use all 8 bits.
constexpr bool full_range(QuantScheme scheme) {
  return in_bytes(scheme) && scheme != QuantScheme::kInt8 && scheme != QuantScheme::kOneDnnInt7;
}

/// What is added to the signed bytes of a, since x86 takes that side unsigned.
constexpr int zero_point_of_a(QuantScheme scheme) { return scheme == QuantScheme::kNeonInt8 ? 0 : 128; }

constexpr bool for_onednn(QuantScheme scheme) {
  return scheme == QuantScheme::kOneDnnInt8 || scheme == QuantScheme::kOneDnnInt7;
}

/// kInt8 adds this many rows of b in 16 bits. Rows 4i and 4i + 1 are one half of a chunk, and the rest the
/// other.
inline constexpr Index kChunk = 64;
inline constexpr Index kChunkWords = kChunk / 4;

/// The most that one integer may be, and the Euclidean norm of all those that go into one sum.
struct QuantLimits {
  float element;
  float norm;
};

// Rounding adds at most 0.5 to each of the 32 integers in half a chunk, and dithering 1. By the
// Cauchy-Schwarz inequality, no sum then passes (140 + 2.83) x (223 + 5.66) < 2^15.
inline constexpr float kHalfChunkNormOfB = 140;
inline constexpr float kHalfChunkNormOfA = 223;
inline constexpr float kAnyNorm = 1e6;
inline constexpr QuantLimits kInt16Limits{.element = 32767, .norm = 32767};

/// What b holds, which decides how it is smoothed before it is quantized to bytes.
enum class Role {
  /// Keys, with a row for each channel. They are centred per channel, then smoothed as
  /// in SmoothQuant with alpha = 0.5: the square root of each channel's range moves into the queries.
  kKeys,
  /// Values, with a row for each token, while a holds attention weights. An attention sink has a large weight
  /// and a small value, and must not drown the other tokens: int8 moves each row's range into the weights,
  /// and int16 declines such a block.
  kValues,
  /// A projection's weights, which are not smoothed, so that one quantized a serves all of their blocks. See
  /// quantized_weights.h.
  kWeights,
};

}  // namespace polyrope::kernels
