#pragma once

#include <cstddef>
#include <cstdint>

#include "base/arithmetic.h"
#include "base/buffer.h"
#include "kernels/rows.h"

namespace polyrope::kernels {

/// Columns are read in whole groups of this many: the widest vector.
inline constexpr Index kColumnGroup = 16;
/// The most rows or columns in one packed matrix.
inline constexpr Index kMaxSide = 576;

/// Dequantizes one int8 row: value = offset + scale x integer. Both are stored as bf16.
struct RowQuantization {
  std::uint16_t scale;
  std::uint16_t offset;

  /// False for a row that held infinity or NaN.
  bool finite() const { return (offset & 0x7F80) != 0x7F80; }
};

/// The right-hand side of a matrix product, `depth` rows by `width` columns, cut into panels of columns that
/// lie one after another. Within a panel rows are contiguous; bf16 and int8 rows are zipped in pairs. These
/// are oneDNN's layouts BA16a64b and BA16a64b2a, and their narrower kin. int8 is followed by a
/// RowQuantization for each row.
///
/// Keys are packed with a column for each token, values with a row for each token.
struct Panels {
  std::byte* data = nullptr;
  Type type = Type::kF32;
  Index depth = 0;
  Index width = 0;
  Index panel_width = 0;
  Index panel_depth = 0;

  /// The layout that this CPU multiplies fastest, not yet given memory.
  static Panels layout(Type type, Index depth, Index width);
  /// The layout that suits oneDNN, or Highway, which alone reads f16 and int8.
  static Panels layout(Type type, Index depth, Index width, bool for_onednn);
  /// Rows of f32, seen as a single panel.
  static Panels plain(Rows rows) {
    return {static_cast<std::byte*>(rows.data), Type::kF32, rows.count, rows.width, rows.stride, rows.count};
  }
  Panels at(std::byte* memory) const { return {memory, type, depth, width, panel_width, panel_depth}; }

  Index panel_bytes() const { return panel_width * panel_depth * size_of(type); }
  Index element_bytes() const { return divide_up(width, panel_width) * panel_bytes(); }
  Index bytes() const {
    return round_up(element_bytes() + (type == Type::kInt8 ? depth * Index{sizeof(RowQuantization)} : 0),
                    kCacheLine);
  }

  Index zipped_rows() const { return type == Type::kF32 || type == Type::kF16 ? 1 : 2; }
  Index column_bytes() const { return zipped_rows() * size_of(type); }
  /// An element lies at data + row_offset + column_offset.
  Index row_offset(Index row) const {
    const Index within = row & (zipped_rows() - 1);
    return ((row - within) * panel_width + within) * size_of(type);
  }
  Index column_offset(Index column) const {
    return column / panel_width * panel_bytes() + column % panel_width * column_bytes();
  }
  std::byte* element(Index row, Index column) const { return data + row_offset(row) + column_offset(column); }
  RowQuantization* quantizations() const {
    return reinterpret_cast<RowQuantization*>(data + element_bytes());
  }

  /// oneDNN requires zeros in the rows past `depth` and the columns past `width`, and on AMX it multiplies
  /// them.
  void zero_padding() const;
  bool has_zero_padding() const;
};

/// Stores `from` as the rows from `first` on. An int8 row is quantized over its own range.
void write_rows(ConstRows from, const Panels& to, Index first);

/// Stores the rows of `from` as the columns from `first` on. Not for int8, whose scales depend on whole rows.
void write_columns(ConstRows from, const Panels& to, Index first);

/// Reads a part of `from` into f32 rows. `columns` is in whole groups.
void read_rows(const Panels& from, Span rows, Span columns, Rows to);

/// Reads `columns` into f32 rows, each with the column's first `to.width` elements.
void read_columns(const Panels& from, Span columns, Rows to);

}  // namespace polyrope::kernels
