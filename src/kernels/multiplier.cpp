#include "kernels/multiplier.h"

#include <algorithm>

#include "kernels/fixed_point.h"

namespace polyrope::kernels {
namespace {

/// Up to here a product waits for memory, and Highway's, which prefetches and never allocates, is the better.
constexpr Index kFewRows = 16;
constexpr Index kOneDnnRowUnit = 32;
/// From here on, it pays to convert b to a faster type first: int8 to f32, or anything to fixed point.
constexpr Index kRowsToConvertOnce = 32;

bool onednn_reads_in_place(const Product& product, Type type) {
  const Panels& b = product.b;
  const Panels wanted = Panels::layout(type, b.depth, b.width, true);
  return b.type == type && b.panel_width == wanted.panel_width && b.panel_depth == wanted.panel_depth &&
         product.live == Span{0, b.depth} && product.depth == product.live &&
         product.columns.begin % b.panel_width == 0;
}

}  // namespace

Type packed_type(Type precision, Index depth) {
  const bool bf16 = precision == Type::kBf16 && depth % 2 == 0 && has_packed_matmul(Type::kBf16);
  return bf16 ? Type::kBf16 : Type::kF32;
}

Rows Method::operand(Rows floats, Buffer& narrow) const {
  if (type == Type::kF32) return floats;
  const Rows copy = matrix(narrow, type, floats.width);
  convert(floats, copy);
  return copy;
}

Method Multiplier::method_for(Index rows, Index depth, Type precision) const {
  if (!uses_onednn_) {
    const bool fixed = precision == Type::kBf16 && rows >= kRowsToConvertOnce && fixed_point_pays();
    return {.engine = fixed ? Method::kFixedPoint : Method::kLanes, .rows = rows};
  }
  if (rows <= kFewRows) return {.rows = rows};
  return {.engine = Method::kOneDnn,
          .type = packed_type(precision, depth),
          .rows = rows,
          .padded_rows = round_up(rows, kOneDnnRowUnit),
          .granule = Method::kLargestGranule};
}

void Multiplier::multiply(const Method& method, Product product) {
  if (method.engine == Method::kFixedPoint) {
    implementation_ = "Highway AVX2 int16";
    return multiply_in_fixed_point(product, staged_);
  }
  if (method.engine == Method::kLanes) {
    if (product.b.type == Type::kInt8 && product.a.count >= kRowsToConvertOnce) stage(Type::kF32, product);
    return multiply_in_lanes(product);
  }
  if (!onednn_reads_in_place(product, method.type)) stage(method.type, product);
  product.a.count = product.c.count = method.padded_rows;
  implementation_ = onednn_.multiply(product);
}

/// Copies the part of b that `product` uses into a whole matrix of the given type, with zeros in dead rows.
void Multiplier::stage(Type type, Product& product) {
  constexpr Index kStripRows = 8;
  const Span columns = widen(product.columns, kColumnGroup);
  Panels staged = Panels::layout(type, product.depth.size(), columns.size(), uses_onednn_);
  staged.data = staged_.reserve(staged.bytes());

  alignas(kCacheLine) float memory[kStripRows * kMaxSide];
  for_each_piece(product.depth, kStripRows, [&](Span rows) {
    const Rows strip{memory, Type::kF32, rows.size(), columns.size()};
    const Span live = clamp(product.live, rows);
    if (live != rows) std::fill_n(memory, strip.count * strip.width, 0.0F);
    read_rows(product.b, live, columns, strip.rows(moved(live, -rows.begin)));
    write_rows(strip, staged, rows.begin - product.depth.begin);
  });
  product.b = staged;
  product.live = moved(product.live, -product.depth.begin);
  product.depth = {0, staged.depth};
  product.columns = moved(product.columns, -columns.begin);
}

}  // namespace polyrope::kernels
