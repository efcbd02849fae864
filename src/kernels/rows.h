#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "polyrope/types.h"

namespace polyrope::kernels {

/// A borrowed row-major matrix of f32, bf16 or f16. The stride counts elements.
template <class Void>
struct BasicRows {
  Void* data = nullptr;
  Type type = Type::kF32;
  Index count = 0;
  Index width = 0;
  Index stride = width;

  Void* at(Index row, Index column = 0) const {
    using Byte = std::conditional_t<std::is_const_v<Void>, const std::byte, std::byte>;
    return static_cast<Byte*>(data) + (row * stride + column) * size_of(type);
  }
  /// at(row) where the element's type is known, as in a kernel's loop.
  template <class T>
  auto* row(Index index) const {
    return static_cast<std::conditional_t<std::is_const_v<Void>, const T, T>*>(data) + index * stride;
  }
  BasicRows rows(Span span) const { return {at(span.begin), type, span.size(), width, stride}; }
  BasicRows columns(Span span) const { return {at(0, span.begin), type, count, span.size(), stride}; }
  BasicRows reversed() const { return {at(count - 1), type, count, width, -stride}; }
  /// Every `step`th row, from `first` on.
  BasicRows every(Index step, Index first) const {
    return {at(first), type, count / step, width, stride * step};
  }

  operator BasicRows<const void>() const {  // NOLINT(*-explicit-*)
    return {data, type, count, width, stride};
  }
};

using Rows = BasicRows<void>;
using ConstRows = BasicRows<const void>;

/// One factor for each row, `stride` apart. Null: all ones.
struct RowFactors {
  const float* data = nullptr;
  Index stride = 1;
};

/// to = factors x from, rounded to nearest, with ties to even.
void convert(ConstRows from, Rows to, RowFactors factors = {});

/// to += factor x from, where `to` is f32.
void add_scaled(ConstRows from, float factor, Rows to);

/// Transposes 32-bit words: `from` has `rows` rows of `columns` words. Strides count words.
void transpose_words(const void* from, Index from_stride, Index rows, Index columns, void* to,
                     Index to_stride);

/// For targets without f16 instructions.
float f16_to_f32(std::uint16_t bits);
std::uint16_t f32_to_f16(float value);

}  // namespace polyrope::kernels
