#include "kernels/quant/quantized_weights.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "kernels/quant/codebooks.h"
#include "kernels/quant/quantized_a.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quant/quantized_weights.cpp"
#include <hwy/foreach_target.h>

#include "kernels/quant/strips-inl.h"
#include "kernels/quant/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

#ifdef POLYROPE_INTEGERS

using ByteVector = hn::Vec<Bytes>;

/// Adds to each byte, modulo 256.
HWY_INLINE IntegerVector add_to_bytes(IntegerVector words, int addend) {
  return hn::BitCast(
      Integers(), hn::Add(hn::BitCast(Bytes(), words), hn::Set(Bytes(), static_cast<std::int8_t>(addend))));
}

/// A codebook in halves, and for each level, the largest number that is nearer to the one below.
struct SearchTable {
  alignas(kCodes) Codebook levels;
  alignas(kCodes) Codebook thresholds;
};

constexpr auto kSearchTables = [] {
  std::array<SearchTable, kCodebooks.size()> tables{};
  for (std::size_t book = 0; book < tables.size(); ++book) {
    for (int code = 0; code < kCodes; ++code) {
      const int level = +kCodebooks[book][code], below = +kCodebooks[book][std::max(code - 1, 0)];
      tables[book].levels[code] = static_cast<std::int8_t>(2 * level);
      tables[book].thresholds[code] = static_cast<std::int8_t>(level + below);
    }
  }
  return tables;
}();

/// Finds each byte's nearest level by bisection, and adds each word's squared error to `errors`.
HWY_INLINE IntegerVector nearest_codes(IntegerVector words, const SearchTable& table, IntegerVector& errors) {
  const Bytes d;
  const ByteVector x = hn::BitCast(d, words), thresholds = hn::LoadDup128(d, table.thresholds.data());
  ByteVector codes = hn::Zero(d);
  HWY_UNROLL(4)
  for (std::int8_t bit = kCodes / 2; bit > 0; bit /= 2) {
    const ByteVector higher = hn::Or(codes, hn::Set(d, bit));
    codes = hn::IfThenElse(hn::Gt(x, hn::TableLookupBytes(thresholds, higher)), higher, codes);
  }
  const ByteVector levels = hn::TableLookupBytes(hn::LoadDup128(d, table.levels.data()), codes);
  const IntegerVector distance = hn::BitCast(Integers(), hn::Abs(hn::Sub(x, levels)));
  errors = hn::Add(errors, widen_halves(dot_int8(distance, distance)));
  return hn::BitCast(Integers(), codes);
}

/// Quantizes two words of weights, given in half steps, to 4-bit codes. Each 16 bytes take their best
/// codebook, whose number goes to a nibble of `choices`, from the `nibble`th on.
HWY_INLINE IntegerVector best_codes(IntegerVector first, IntegerVector second, std::uint8_t* choices,
                                    Index nibble) {
  const Integers d;
  IntegerVector least = hn::Set(d, std::numeric_limits<std::int32_t>::max());
  IntegerVector best = hn::Zero(d), books = hn::Zero(d);
  for (int book = 0; book < std::ssize(kSearchTables); ++book) {
    IntegerVector errors = hn::Zero(d);
    const IntegerVector low = nearest_codes(first, kSearchTables[book], errors);
    const IntegerVector high = nearest_codes(second, kSearchTables[book], errors);
    errors = hn::Add(errors, hn::Shuffle1032(errors));
    errors = hn::Add(errors, hn::Shuffle2301(errors));
    const auto better = hn::Lt(errors, least);
    least = hn::Min(errors, least);
    best = hn::IfThenElse(better, hn::Or(low, hn::ShiftLeft<4>(high)), best);
    books = hn::IfThenElse(better, hn::Set(d, book), books);
  }
  HWY_ALIGN std::int32_t chosen[kLanes];
  hn::Store(books, d, chosen);
  for (Index lane = 0; lane < kLanes; lane += 4, ++nibble)
    choices[nibble / 2] = nibble % 2 == 0 ? chosen[lane] : choices[nibble / 2] + 16 * chosen[lane];
  return best;
}

/// `words` has a cache line for each word of the strip, as quantize_to_bytes() leaves them.
void write_strip(const std::int32_t* words, const QuantizedWeights& strip) {
  constexpr int kZeroPoint = zero_point_of_a(kFusedScheme);
  const Integers d;
  auto* to = reinterpret_cast<std::int32_t*>(strip.data + strip.header_bytes());
  const Index count = strip.depth / 4 * kColumnGroup;
  if (strip.type == Type::kInt8) {
    for (Index i = 0; i < count; i += kLanes)
      hn::Store(add_to_bytes(hn::LoadU(d, words + i), strip.zero_point() - kZeroPoint), d, to + i);
    return;
  }
  auto* choices = reinterpret_cast<std::uint8_t*>(strip.data + kCacheLine);
  for (Index i = 0; i < count / 2; i += kLanes) {
    const std::int32_t* first = words + i + round_down(i, kColumnGroup);
    hn::Store(best_codes(add_to_bytes(hn::LoadU(d, first), -kZeroPoint),
                         add_to_bytes(hn::LoadU(d, first + kColumnGroup), -kZeroPoint), choices, i / 4),
              d, to + i);
  }
}

template <Type kType>
HWY_FLATTEN void unpack_as(const QuantizedWeights weights, const QuantizedB to) {
  constexpr Index kChunkPairs = kChunk / 8;
  const int zero_point = weights.zero_point();
  for (Index column = 0; column < to.columns(); column += kLanes) {
    const std::byte* strip = weights.strip_of(column);
    const Index within = column % kColumnGroup;
    store(load(Floats(), reinterpret_cast<const float*>(strip) + within), Floats(),
          to.column_scales() + column);
    auto* out = reinterpret_cast<std::int32_t*>(to.words.element(0, column));
    Compensator compensator(to, column);
    for (Index chunk = 0; chunk < weights.depth / kChunk; ++chunk) {
      HWY_UNROLL(2)
      for (Index pair = 0; pair < kChunkPairs; ++pair) {
        for (const IntegerVector word :
             read_strip<kType>(strip, chunk * kChunkPairs + pair, within / kLanes).words) {
          const IntegerVector integers = add_to_bytes(word, -zero_point);
          hn::Store(integers, Integers(), out);
          compensator.add(integers);
          out += to.words.panel_width;
        }
      }
      compensator.end_chunk(chunk);
    }
  }
}

void unpack_strips(const QuantizedWeights& weights, const QuantizedB& to) {
  weights.type == Type::kInt4 ? unpack_as<Type::kInt4>(weights, to) : unpack_as<Type::kInt8>(weights, to);
}

#else

// NOLINTBEGIN(*-named-parameter): never called
void write_strip(const std::int32_t*, const QuantizedWeights&) {}
void unpack_strips(const QuantizedWeights&, const QuantizedB&) {}
// NOLINTEND(*-named-parameter)

#endif

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(write_strip);
HWY_EXPORT(unpack_strips);

bool quantize_weights(ConstRows rows, const QuantizedWeights& to, Buffer& scratch) {
  // int4 is first rounded to halves of its integers, in which the codebooks are searched.
  const float steps = to.type == Type::kInt4 ? 2 : 1;
  QuantLimits limits =
      full_range(to.scheme) ? QuantLimits{127, kAnyNorm} : QuantLimits{63, kHalfChunkNormOfB};
  if (to.type == Type::kInt4) limits = {127, steps * kHalfChunkNormOfInt4};
  const QuantizedA bytes = QuantizedA::in(scratch, to.scheme, rows.count, rows.count, to.depth);
  quantize_to_bytes(rows, limits, bytes);

  for_each_piece({0, rows.count}, kColumnGroup, [&](Span columns) {
    const QuantizedWeights strip = to.around(columns.begin);
    alignas(kCacheLine) std::int32_t words[QuantizedWeights::kMaxDepth / 4 * kColumnGroup];
    if (columns.size() < kColumnGroup) std::memset(words, zero_point_of_a(to.scheme), sizeof(words));
    transpose_words(bytes.words.at(columns.begin), bytes.words.stride, columns.size(), bytes.words.width,
                    words, kColumnGroup);
    HWY_DYNAMIC_DISPATCH(write_strip)(words, strip);
    std::transform(bytes.scales + columns.begin, bytes.scales + columns.end,
                   reinterpret_cast<float*>(strip.data), [&](float scale) { return steps * scale; });
  });
  return std::none_of(bytes.offsets, bytes.offsets + rows.count, [](float x) { return std::isnan(x); });
}

QuantizedB unpack_weights(const QuantizedWeights& weights, Buffer& memory) {
  QuantizedB b = QuantizedB::layout(weights.scheme, Role::kWeights, weights.depth,
                                    round_up(weights.width, kColumnGroup));
  b.words.data = memory.reserve(b.bytes());
  HWY_DYNAMIC_DISPATCH(unpack_strips)(weights, b);
  if (for_onednn(b.scheme)) b.words.zero_padding();
  return b;
}

}  // namespace polyrope::kernels
#endif
