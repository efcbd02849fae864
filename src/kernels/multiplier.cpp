#include "kernels/multiplier.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "kernels/integer_product.h"

namespace polyrope::kernels {
namespace {

/// Up to here a product waits for memory, and Highway's, which prefetches and never allocates, is the better.
constexpr Index kFewRows = 16;
constexpr Index kOneDnnRowUnit = 32;
/// From here on, it pays to convert b to a faster type first: int8 to f32, or anything to codes.
constexpr Index kRowsToConvertOnce = 32;

constexpr Index kPrefetchedRangeBytes = 1024;

bool onednn_reads_in_place(const Product& product, Type type) {
  const Panels& b = product.b;
  const Panels wanted = Panels::layout(type, b.depth, b.width, true);
  return b.type == type && b.panel_width == wanted.panel_width && b.panel_depth == wanted.panel_depth &&
         product.live == Span{0, b.depth} && product.depth == product.live &&
         product.columns.begin % b.panel_width == 0;
}

/// The product of codes that stands for this one.
Product in_words(Product product, const CodedRows& a, const Codes& b) {
  const Index rows = b.rows_per_word();
  product.a = a.words;
  product.b = b.words;
  product.depth = {product.depth.begin / rows, divide_up(product.depth.end, rows)};
  product.live = {b.coding == Coding::kInt16 ? product.live.begin / rows : product.depth.begin,
                  divide_up(product.live.end, rows)};
  return product;
}

/// The same engine, since the operands are padded for that one alone.
Method finer_than_int8(Method method, const Panels& b) {
  method.precision = Type::kBf16;
  method.coding = method.coding && !method.onednn ? std::optional(Coding::kInt16) : std::nullopt;
  // What int8 cannot hold, bf16 may not either, so what is still in f32 stays so on oneDNN.
  if (method.onednn && b.type != Type::kF32) method.type = packed_type(Type::kBf16, b.depth);
  return method;
}

}  // namespace

Type packed_type(Type precision, Index depth) {
  const bool bf16 = precision == Type::kBf16 && depth % 2 == 0 && has_packed_matmul(Type::kBf16);
  return bf16 ? Type::kBf16 : Type::kF32;
}

ConstRows Method::operand(ConstRows floats, Buffer& narrow) const {
  if (type == Type::kF32) return floats;
  const Rows copy = matrix(narrow, type, floats.width);
  convert(floats, copy);
  return copy;
}

std::optional<CodedRows> Method::codes_of(ConstRows floats, Buffer& memory) const {
  if (coding != Coding::kInt16) return std::nullopt;
  CodedRows codes = CodedRows::in(memory, *coding, rows, rows, floats.width);
  encode_rows(floats, {*coding}, 0, codes);
  return codes;
}

/// Integers are worth their coding where the CPU has nothing faster for the precision.
std::optional<Coding> Multiplier::coding_for(Type precision) const {
  if (precision == Type::kF32 || !has_integer_lanes()) return std::nullopt;
  if (precision == Type::kInt8) {
    if (always_onednn_ || allows_amx()) return Coding::kOneDnnInt8;
    return has_vnni_lanes() ? Coding::kVnniInt8 : Coding::kInt8;
  }
  // Without VNNI, AVX-512's int16 is no faster than its f32.
  if (always_onednn_ || has_packed_matmul(Type::kBf16) || (uses_onednn() && !has_vnni_lanes()))
    return std::nullopt;
  return Coding::kInt16;
}

Method Multiplier::method_for(Index rows, Index depth, Type precision, bool shares_codes) const {
  Method method{.precision = precision, .rows = rows};
  if (shares_codes || rows >= kRowsToConvertOnce) method.coding = coding_for(precision);
  if (method.coding ? method.coding == Coding::kOneDnnInt8 : uses_onednn() && rows > kFewRows) {
    method.onednn = true;
    method.type = packed_type(precision, depth);
    method.padded_rows = round_up(rows, kOneDnnRowUnit);
    method.granule = Method::kLargestGranule;
  }
  return rows < kRowsToConvertOnce ? in_lanes(method) : method;
}

Method Multiplier::in_lanes(Method method) const {
  // Highway's f32 is nearly as fast as oneDNN's, and neither pads nor copies the part of a block.
  if (method.type == Type::kF32 && !method.coding && !always_onednn_)
    return {.precision = method.precision, .rows = method.rows};
  return method;
}

void Multiplier::multiply(const Method& method, const Product& product) {
  if (method.precision != Type::kInt8) return multiply_finely(method, product);
  if (method.coding && product.slot && multiply_slot(method, product)) return;
  const Method finer = finer_than_int8(method, product.b);
  Product plain = product;
  plain.a = finer.operand(product.a, left_);
  plain.slot = nullptr;
  multiply_finely(finer, plain);
}

void Multiplier::multiply_finely(const Method& method, const Product& product) {
  if (method.onednn) return multiply_in_onednn(method, product);
  // In int16, a column's rows share a step, so one that is hidden would still touch the result's last bits.
  const bool coded = method.coding && !product.hides_rows;
  const bool shared = coded && product.slot && product.slot->rows() == product.live;
  const bool stored = product.b.type == Type::kInt8;
  if (shared && multiply_slot(method, product)) return;
  if (stored && method.precision != Type::kF32 && has_integer_lanes()) return multiply_stored(product);
  if (coded && !shared && multiply_in_int16(product)) return;
  multiply_in_lanes(stored && product.a.count >= kRowsToConvertOnce ? staged(Type::kF32, product) : product);
}

void Multiplier::multiply_in_onednn(const Method& method, Product product) {
  if (!onednn_reads_in_place(product, method.type)) product = staged(method.type, product);
  product.a.count = product.c.count = method.padded_rows;
  note({.library = onednn_.multiply(product)});
}

CodedRows Multiplier::coded_left(const Product& product, const Codes& b, Index padded_rows) {
  if (product.coded_a) return *product.coded_a;
  CodedRows a = CodedRows::in(left_, b.coding, product.a.count, padded_rows, product.a.width);
  encode_rows(product.a, b, product.depth.begin, a);
  return a;
}

/// False, with c untouched, if the codes are too coarse.
bool Multiplier::multiply_slot(const Method& method, const Product& product) {
  const Codes b = product.slot->codes_of(product.b, staged_, scratch_);
  if (!b.usable()) return false;
  const CodedRows a = coded_left(product, b, method.padded_rows);
  if (!(a.error <= product.tolerance)) return false;

  Product words = in_words(product, a, b);
  words.next = product.next_slot ? product.next_slot->memory() : nullptr;
  const bool raised = in_bytes(b.coding) && b.role == Role::kKeys;
  const SumScales scales{&a, b.steps(), raised ? b.starts() : nullptr, b.columns()};
  if (b.coding != Coding::kOneDnnInt8) {
    multiply_integers(b.coding, words, scales);
    note({.type = in_bytes(b.coding) ? "int8" : "int16"});
    return true;
  }
  // oneDNN reads some of b's rows in place only from a single panel.
  const bool whole = has_packed_matmul(Type::kInt8) && words.depth.size() == b.words.depth;
  words.a.count = method.padded_rows;
  for_each_piece({0, product.c.width}, whole ? product.c.width : b.words.panel_width, [&](Span columns) {
    words.columns = moved(columns, product.columns.begin);
    words.c = method.matrix(scratch_, Type::kF32, columns.size());
    note({.library = onednn_.multiply_bytes(words), .type = "int8"});
    scale_sums(words.c, scales, words.columns.begin, product.c.columns(columns), product.accumulate);
  });
  return true;
}

/// Codes b a patch's width at a time, and uses each strip up while it is in the first-level cache. False,
/// with c untouched, if the first strip's codes cannot stand for it.
bool Multiplier::multiply_in_int16(const Product& product) {
  const Span columns = widen(product.columns, kColumnGroup);
  const Index width = strip_width(columns.size(), (has_vnni_lanes() ? 4 : 1) * kColumnGroup);
  Codes b = Codes::layout(Coding::kInt16, product.role, product.b.depth, width);
  b.words.data = staged_.reserve(b.bytes());
  encode(product.b, product.live, clamp(product.columns, piece(columns, width, 0)), b, 0, scratch_);
  if (!b.usable()) return false;
  const CodedRows a = coded_left(product, b, product.a.count);
  b.role = Role::kKeys;  // a faint row is faint in every group, so the first tells

  Product words = in_words(product, a, b);
  for_each_piece(columns, width, [&](Span strip) {
    if (strip.begin > columns.begin) encode(product.b, product.live, strip, b, 0, scratch_);
    words.columns = {0, strip.size()};
    words.c = product.c.columns(moved(strip, -columns.begin));
    words.next = strip.end < columns.end ? product.b.element(0, strip.end) : product.next;
    multiply_integers(b.coding, words, {&a, b.steps()});
  });
  note({.type = "int16"});
  return true;
}

void Multiplier::multiply_stored(Product product) {
  // The next matrix is most likely as large as this one, and its ranges are the first thing read.
  for (Index byte = 0; product.next && byte < kPrefetchedRangeBytes; byte += kCacheLine) {
    __builtin_prefetch(product.next + product.b.element_bytes() + byte);
  }
  CodedRows a = CodedRows::in(left_, Coding::kStoredInt8, product.a.count, product.a.count, product.a.width);
  encode_rows(product.a, product.b, product.depth.begin, product.live, a);
  product.a = a.words;
  multiply_integers(Coding::kStoredInt8, product, {&a});
  note({.type = "int16"});
}

/// Copies the part of b that `product` uses into a whole matrix of the given type, with zeros in dead rows.
Product Multiplier::staged(Type type, Product product) {
  constexpr Index kStripRows = 8;
  const Span columns = widen(product.columns, kColumnGroup);
  Panels copy = Panels::layout(type, product.depth.size(), columns.size(), uses_onednn());
  copy.data = staged_.reserve(copy.bytes());

  // Whole strips of live rows that already have the layout are copied as they are.
  const Panels& b = product.b;
  const bool alike =
      b.type == type && b.panel_width == copy.panel_width && columns.begin % b.panel_width == 0;
  const Span inner =
      alike ? clamp({round_up(product.live.begin, kStripRows), round_down(product.live.end, kStripRows)},
                    product.depth)
            : Span{product.depth.end, product.depth.end};
  for (Index column = 0; column < columns.size() && !inner.empty(); column += b.panel_width) {
    std::memcpy(copy.element(inner.begin - product.depth.begin, column),
                b.element(inner.begin, columns.begin + column), b.row_offset(inner.size()));
  }

  alignas(kCacheLine) float memory[kStripRows * kMaxSide];
  const auto convert_strip = [&](Span rows) {
    const Rows strip{memory, Type::kF32, rows.size(), columns.size()};
    const Span live = clamp(product.live, rows);
    if (live != rows) std::fill_n(memory, strip.count * strip.width, 0.0F);
    read_rows(b, live, columns, strip.rows(moved(live, -rows.begin)));
    write_rows(strip, copy, rows.begin - product.depth.begin);
  };
  for_each_piece({product.depth.begin, inner.begin}, kStripRows, convert_strip);
  for_each_piece({inner.end, product.depth.end}, kStripRows, convert_strip);
  product.b = copy;
  product.live = moved(product.live, -product.depth.begin);
  product.depth = {0, copy.depth};
  product.columns = moved(product.columns, -columns.begin);
  return product;
}

void Multiplier::note(Ran ran) {
  if (ran_.type != "int8") ran_ = ran;
}

std::string Multiplier::implementation() const {
  const std::string library =
      ran_.library.empty() ? fmt::format("Highway {}", vector_target()) : std::string(ran_.library);
  return ran_.type.empty() ? library : fmt::format("{} {}", library, ran_.type);
}

}  // namespace polyrope::kernels
