#pragma once

#include <cmath>

#include "kernels/panels.h"
#include "kernels/quant/scheme.h"

namespace polyrope::kernels {

/// The right-hand side of a product as integers, in borrowed memory:
///
///     b[i][j] = row_offsets[i] + row_scales[i] x column_scales[j] x integer[i][j]
///
/// QuantScheme::kInt16 and Role::kWeights have column scales alone.
struct QuantizedB {
  /// The largest scale and the largest sum of squares among the columns, from which a product's rounding
  /// error is predicted. The scale is NaN if the integers cannot stand for b.
  struct WorstColumn {
    float scale;
    float squares;
  };

  QuantScheme scheme = QuantScheme::kInt16;
  Role role = Role::kKeys;
  /// A 32-bit word holds the integers of consecutive rows. For oneDNN, this is BA16a64b4a or a narrower kin.
  Panels words;

  /// Not yet given memory.
  static QuantizedB layout(QuantScheme scheme, Role role, Index depth, Index width);
  QuantizedB at(std::byte* memory) const { return {scheme, role, words.at(memory)}; }

  Index rows_per_word() const { return scheme == QuantScheme::kInt16 ? 2 : 4; }
  Index chunks() const { return divide_up(words.depth * rows_per_word(), kChunk); }
  Index columns() const { return round_up(words.width, kColumnGroup); }
  Index scaled_rows() const { return role == Role::kWeights ? 0 : chunks() * kChunk; }
  Index compensation_rows() const { return scheme == QuantScheme::kInt8 ? chunks() : 1; }

  float* column_scales() const { return reinterpret_cast<float*>(words.data + words.bytes()); }
  float* row_scales() const { return column_scales() + columns(); }
  float* row_offsets() const { return row_scales() + scaled_rows(); }
  /// On x86, queries are made unsigned by adding 128. Sums start from this compensation, which takes that out
  /// again. There is one for each chunk and column in QuantScheme::kInt8, and otherwise one for each column.
  std::int32_t* compensations() const {
    return reinterpret_cast<std::int32_t*>(row_offsets() + scaled_rows());
  }
  WorstColumn& worst_column() const {
    return *reinterpret_cast<WorstColumn*>(compensations() + compensation_rows() * columns());
  }
  bool usable() const { return !std::isnan(worst_column().scale); }
  Index bytes() const {
    return words.bytes() + 4 * (2 * scaled_rows() + (1 + compensation_rows()) * columns()) + kCacheLine;
  }
};

/// Quantizes these rows and columns of b. The first of the columns goes to the column `first` of `to`, which
/// has the same place in its column group. Integers outside that part may be anything.
void quantize_b(const Panels& b, Span rows, Span columns, const QuantizedB& to, Index first, Buffer& scratch);

}  // namespace polyrope::kernels
