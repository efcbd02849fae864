#pragma once

#include "kernels/codes.h"

namespace polyrope::kernels {

/// The left-hand side of a product in codes: c[i][j] = offsets[i] + steps[i] x b's steps[j] x the codes'
/// product.
struct CodedRows {
  /// Dense. Two codes a word, or four.
  Rows words;
  float* steps = nullptr;
  float* offsets = nullptr;
  /// Against int8 keys: the deviation that rounding both sides leaves in the worst element of c.
  float error = 0;

  CodedRows rows(Span span) const { return {words.rows(span), steps + span.begin, offsets + span.begin}; }

  /// Room for `rows` of that depth, and for as many spare ones as oneDNN reads.
  static CodedRows in(Buffer& memory, Coding coding, Index rows, Index padded_rows, Index depth) {
    return at(memory.reserve<float>(floats_for(padded_rows, depth)), coding, rows, padded_rows, depth);
  }
  static CodedRows at(float* memory, Coding coding, Index rows, Index padded_rows, Index depth);
  static Index floats_for(Index rows, Index depth) {
    return round_up(rows, kColumnGroup) * (2 + divide_up(depth, 2)) + kColumnGroup;
  }
};

/// Codes f32 rows whose first column meets b's row `first`, which begins a chunk unless b is kInt16.
void encode_rows(ConstRows a, const Codes& b, Index first, CodedRows& to);

/// The same against panels that are stored in int8, of which only the `live` rows count.
void encode_rows(ConstRows a, const Panels& b, Index first, Span live, CodedRows& to);

}  // namespace polyrope::kernels
