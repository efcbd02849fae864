#include "kernels/coded_rows.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/coded_rows.cpp"
#include <hwy/foreach_target.h>

#include "kernels/length-inl.h"
#include "kernels/panels-inl.h"
#include "kernels/x86-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

#ifdef POLYROPE_X86

/// What a's elements become.
enum class Target { kInt16, kInt16Weights, kScaledInt16, kQueries, kWeights };

/// Weights round up from thresholds that are spread evenly over [0, 1). From 1/2 always, the many small
/// weights beside a large one would all be lost, and the result would lean to the large one's value.
alignas(kCacheLine) constexpr auto kDither = [] {
  std::array<float, kMaxSide> dither{};
  double turn = 0.5;
  for (float& value : dither) {
    value = static_cast<float>(turn);
    turn += std::numbers::phi - (turn + std::numbers::phi < 2 ? 1 : 2);
  }
  return dither;
}();

/// Codes rows against b's scales and middles, which are padded with zeros to whole chunks. `kShortSums`:
/// for Coding::kInt8, whose length is that of the longest half of a chunk.
template <Target kTarget, bool kShortSums = false>
class RowCoder {
 public:
  RowCoder(ConstRows a, const float* scales, const float* middles, CodeLimits limits)
      : a_(a), scales_(scales), middles_(middles), limits_(limits) {}

  /// For kQueries, returns the largest sum of a row's squares, and the largest step.
  HWY_FLATTEN std::array<float, 2> encode(const CodedRows to) const {
    const Floats d;
    Vector most_squares = hn::Zero(d), coarsest = hn::Zero(d);
    // A lane for each row, so that they share the reductions, the root and the division.
    for_each_piece({0, a_.count}, kLanes, [&](Span rows) HWY_ATTR {
      const Index count = rows.size();
      Measures measures;
      for (Index i = 0; i < count; ++i) measure(rows.begin + i, measures, i);
      Length lengths;
      lengths.largest = measures[kLargest].maxima(count);
      if constexpr (kHasSquares) lengths.squares = measures[kSquares].sums(count);
      most_squares = hn::Max(lengths.squares, most_squares);
      if constexpr (kShortSums) lengths.squares = measures[kLongestHalf].maxima(count);
      store(kHasMiddles ? measures[kOffset].sums(count) : hn::Zero(d), d, to.offsets + rows.begin);

      const Vector steps = lengths.step(kShortSums ? kChunk / 2 : a_.width, limits_);
      coarsest = hn::Max(steps, coarsest);
      HWY_ALIGN float inverses[kLanes];
      store(steps, d, to.steps + rows.begin);
      store(hn::Div(hn::Set(d, 1.0F), steps), d, inverses);
      for (Index row = rows.begin; row < rows.end; ++row) {
        write(row, hn::Set(d, inverses[row - rows.begin]), to.words.row<std::int32_t>(row));
      }
    });
    return {hn::GetLane(hn::MaxOfLanes(d, most_squares)), hn::GetLane(hn::MaxOfLanes(d, coarsest))};
  }

 private:
  static constexpr bool kBytes = kTarget == Target::kQueries || kTarget == Target::kWeights;
  static constexpr bool kWeights = kTarget == Target::kWeights || kTarget == Target::kInt16Weights;
  static constexpr bool kHasMiddles = kTarget == Target::kQueries || kTarget == Target::kScaledInt16;
  static constexpr bool kHasSquares = kTarget != Target::kWeights;
  /// The vectors that fill one of codes.
  static constexpr int kVectors = kBytes ? 4 : 2;
  using Vectors = Vector[kVectors];

  enum Measure { kLargest, kSquares, kLongestHalf, kOffset };
  using Measures = RowVectors[4];

  /// Calls `visit(column, vectors)` along these columns of a row, the last vectors padded with zeros.
  template <class Visit>
  HWY_INLINE void for_each_vectors(Index row, Span columns, const Visit& visit) const {
    const Floats d;
    const float* in = a_.row<float>(row);
    Vectors x;
    Index i = columns.begin;
    for (; i + kVectors * kLanes <= columns.end; i += kVectors * kLanes) {
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) x[v] = load(d, in + i + v * kLanes);
      visit(i, x);
    }
    if (i == columns.end) return;
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) {
      const Index left = std::max<Index>(columns.end - i - v * kLanes, 0);
      x[v] = hn::MaskedLoad(hn::FirstN(d, left), d, in + columns.end - left);
    }
    visit(i, x);
  }

  HWY_INLINE Vector scaled(Vector x, Index column) const {
    if constexpr (kTarget == Target::kInt16 || kTarget == Target::kInt16Weights) return x;
    return hn::Mul(x, load(Floats(), scales_ + column));
  }

  HWY_INLINE void measure(Index row, Measures& measures, Index index) const {
    const Floats d;
    Length whole;
    Vector longest_half = hn::Zero(d);
    Vector offsets[2] = {hn::Zero(d), hn::Zero(d)};
    const auto add_chunk = [&](Span chunk) HWY_ATTR {
      Length lengths[2];
      for_each_vectors(row, chunk, [&](Index column, const Vectors& x) HWY_ATTR {
        HWY_UNROLL(4)
        for (int v = 0; v < kVectors; ++v) {
          lengths[v % 2].template add<!kWeights>(scaled(x[v], column + v * kLanes));
          if constexpr (kHasMiddles)
            offsets[v % 2] = hn::MulAdd(x[v], load(d, middles_ + column + v * kLanes), offsets[v % 2]);
        }
      });
      lengths[0].add(lengths[1]);
      return lengths[0];
    };
    if constexpr (kShortSums) {
      for_each_piece({0, a_.width}, kChunk, [&](Span chunk) HWY_ATTR {
        const Length length = add_chunk(chunk);
        whole.add(length);
        longest_half = hn::Max(longest_half, sum_by_half(length.squares));
      });
      measures[kLongestHalf][index] = longest_half;
    } else {
      whole = add_chunk({0, a_.width});
    }
    measures[kLargest][index] = whole.largest;
    if constexpr (kHasSquares) measures[kSquares][index] = whole.squares;
    if constexpr (kHasMiddles) measures[kOffset][index] = hn::Add(offsets[0], offsets[1]);
  }

  /// It may write a vector past the row's end. Weights outgrow the first-level cache, so it fetches later
  /// ones.
  HWY_INLINE void write(Index row, Vector inverse, std::int32_t* words) const {
    const Floats d;
    const float* later = a_.row<float>(std::min(row + kLanes, a_.count - 1));
    for_each_vectors(row, {0, a_.width}, [&](Index column, const Vectors& x) HWY_ATTR {
      IntegerVector codes[kVectors];
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        if constexpr (kWeights) hwy::Prefetch(later + column + v * kLanes);
        const Vector value = scaled(x[v], column + v * kLanes);
        if constexpr (kBytes || kWeights) {
          const Vector lift =
              kTarget == Target::kQueries ? hn::Set(d, 128.5F) : load(d, &kDither[column + v * kLanes]);
          codes[v] = truncated(hn::MulAdd(value, inverse, lift));
        } else {
          codes[v] = nearest(hn::Mul(value, inverse));
        }
      }
      if constexpr (kBytes) {
        hn::StoreU(to_uint8(codes), Integers(), words);
      } else {
        hn::StoreU(to_int16(codes[0], codes[1]), Integers(), words);
      }
      words += kLanes;
    });
  }

  const ConstRows a_;
  const float* const scales_;
  const float* const middles_;
  const CodeLimits limits_;
};

template <bool kShortSums>
void encode_bytes(ConstRows a, const Codes& b, Index first, CodedRows& to) {
  const float length = kShortSums ? kHalfChunkLengthOfA : kAnyLength;
  const float *scales = b.scales() + first, *middles = b.middles() + first;
  if (b.role == Role::kValues) {
    RowCoder<Target::kWeights, kShortSums>(a, scales, middles, {254, length}).encode(to);
    return;
  }
  const auto [squares, step] =
      RowCoder<Target::kQueries, kShortSums>(a, scales, middles, {127, length}).encode(to);
  // Rounding to a step has a variance of step^2 / 12.
  const Codes::Coarseness worst = b.coarseness();
  to.error = std::sqrt((step * step * worst.squares + squares * worst.step * worst.step) / 12);
}

void encode_against_codes(ConstRows a, const Codes& b, Index first, CodedRows& to) {
  if (b.coding == Coding::kInt8) return encode_bytes<true>(a, b, first, to);
  if (in_bytes(b.coding)) return encode_bytes<false>(a, b, first, to);
  b.role == Role::kValues ? RowCoder<Target::kInt16Weights>(a, nullptr, nullptr, kInt16Limits).encode(to)
                          : RowCoder<Target::kInt16>(a, nullptr, nullptr, kInt16Limits).encode(to);
}

void encode_against_panels(ConstRows a, const Panels& b, Index first, Span live, CodedRows& to) {
  const Floats d;
  HWY_ALIGN float scales[kMaxSide], middles[kMaxSide];
  const auto* ranges = reinterpret_cast<const std::uint32_t*>(b.ranges());
  for (Index i = 0; i < round_up(a.width, 2 * kLanes); i += kLanes) {
    const Span part = moved(clamp(live, moved({0, kLanes}, first + i)), -first - i);
    const auto lanes = hn::AndNot(hn::FirstN(Words(), part.begin), hn::FirstN(Words(), part.end));
    const auto range = hn::MaskedLoad(lanes, Words(), ranges + first + i);
    store(low_bf16(range), d, scales + i);
    store(high_bf16(range), d, middles + i);
  }
  RowCoder<Target::kScaledInt16>(a, scales, middles, kInt16Limits).encode(to);
}

#else

// NOLINTBEGIN(*-named-parameter): never called
void encode_against_codes(ConstRows, const Codes&, Index, CodedRows&) {}
void encode_against_panels(ConstRows, const Panels&, Index, Span, CodedRows&) {}
// NOLINTEND(*-named-parameter)

#endif

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(encode_against_codes);
HWY_EXPORT(encode_against_panels);

CodedRows CodedRows::at(float* memory, Coding coding, Index rows, Index padded_rows, Index depth) {
  const Index words = divide_up(depth, in_bytes(coding) ? 4 : 2);
  const Index slots = round_up(padded_rows, kColumnGroup);
  return {.words = {memory + 2 * slots, Type::kF32, rows, words}, .steps = memory, .offsets = memory + slots};
}

void encode_rows(ConstRows a, const Codes& b, Index first, CodedRows& to) {
  HWY_DYNAMIC_DISPATCH(encode_against_codes)(a, b, first, to);
}

void encode_rows(ConstRows a, const Panels& b, Index first, Span live, CodedRows& to) {
  HWY_DYNAMIC_DISPATCH(encode_against_panels)(a, b, first, live, to);
}

}  // namespace polyrope::kernels
#endif
