#pragma once

#include "kernels/quant/quantized_b.h"

namespace polyrope::kernels {

/// The left-hand side of a product as integers, in borrowed memory. It has taken in b's row scales and row
/// offsets, so that
///
///     c[i][j] = offsets[i] + scales[i] x b's column_scales[j] x the product of the integers
struct QuantizedA {
  /// Dense. A 32-bit word holds two integers, or four. On NEON, see to_int16().
  Rows words;
  float* scales = nullptr;
  float* offsets = nullptr;
  /// Against int8 keys: the standard deviation that rounding both sides leaves in the worst element of c.
  float error = 0;

  QuantizedA rows(Span span) const { return {words.rows(span), scales + span.begin, offsets + span.begin}; }

  /// Room for `rows` of that depth, and for the spare rows up to `padded_rows` that oneDNN reads.
  static QuantizedA in(Buffer& memory, QuantScheme scheme, Index rows, Index padded_rows, Index depth) {
    return at(memory.reserve<float>(floats_for(padded_rows, depth)), scheme, rows, padded_rows, depth);
  }
  static QuantizedA at(float* memory, QuantScheme scheme, Index rows, Index padded_rows, Index depth);
  static Index floats_for(Index rows, Index depth) {
    return round_up(rows, kColumnGroup) * (2 + divide_up(depth, 2)) + kColumnGroup;
  }
};

/// Quantizes f32 rows whose first column meets b's row `first`. For bytes, that row begins a chunk.
void quantize_a(ConstRows a, const QuantizedB& b, Index first, QuantizedA& to);

/// Quantizes f32 rows on their own, to bytes plus zero_point_of_a(). The norm's limit holds in each half
/// chunk. A row that is not finite gets an offset of NaN.
void quantize_to_bytes(ConstRows a, QuantLimits limits, const QuantizedA& to);

/// Quantizes f32 rows to int16 against panels that are stored in int8. Their first column meets b's row
/// `first`, and only b's `live` rows count.
void quantize_a(ConstRows a, const Panels& b, Index first, Span live, QuantizedA& to);

}  // namespace polyrope::kernels
