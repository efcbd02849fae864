#pragma once

#include "kernels/quant/quantized_b.h"

namespace polyrope::kernels {

/// A block of a projection's weights in 8 or 4 bits, in borrowed memory, with a row for each input and a
/// scale for each column. It is cut into strips of one column group each:
///
///     int8   16 scales, then for each word of 4 rows, 64 bytes
///     int4   16 scales, 64 bytes that choose codebooks, then for each two words, 64 bytes
///
/// On x86 the bytes are unsigned, so that the compensation belongs to the inputs and is not stored. In int4,
/// the low nibbles are the first word, and each 16 bytes share a codebook: see codebooks.h.
///
/// Strips are dealt in turn to four planes, which carry on through a matrix's further blocks. Decode reads
/// the planes side by side: a Zen 3 draws a third more from four long streams than from one, or from short
/// ones.
struct QuantizedWeights {
  static constexpr Index kPlanes = 4;
  static constexpr Index kMaxDepth = 256;

  std::byte* data = nullptr;
  Type type = Type::kInt8;
  /// Of the kernel that multiplies it.
  QuantScheme scheme = QuantScheme::kInt8;
  /// Whole chunks.
  Index depth = 0;
  Index width = 0;
  /// In bytes.
  Index plane_stride = 0;

  /// What is added to each integer.
  constexpr int zero_point() const {
    if (scheme == QuantScheme::kNeonInt8) return 0;
    return type == Type::kInt8 && full_range(scheme) ? 128 : 64;
  }
  /// For quantize_to_bytes() on the inputs.
  static QuantLimits input_limits(QuantScheme scheme) {
    return {127, full_range(scheme) ? kAnyNorm : kHalfChunkNormOfA};
  }

  Index header_bytes() const { return (type == Type::kInt4 ? 2 : 1) * kCacheLine; }
  Index strip_bytes() const { return header_bytes() + depth * kColumnGroup / (type == Type::kInt4 ? 2 : 1); }
  /// This block's share of each plane.
  Index plane_bytes() const { return divide_up(width, kPlanes * kColumnGroup) * strip_bytes(); }
  std::byte* strip_of(Index column) const {
    const Index strip = column / kColumnGroup;
    return data + strip % kPlanes * plane_stride + strip / kPlanes * strip_bytes();
  }
  /// The strip that holds a column, as a block of its own.
  QuantizedWeights around(Index column) const {
    return {strip_of(column), type, scheme, depth, kColumnGroup};
  }
};

/// `rows` is f32, with a row for each column of `to`. Returns false if one is not finite.
bool quantize_weights(ConstRows rows, const QuantizedWeights& to, Buffer& scratch);

/// The same integers as signed bytes, for the kernels that multiply many rows.
QuantizedB unpack_weights(const QuantizedWeights& weights, Buffer& memory);

}  // namespace polyrope::kernels
