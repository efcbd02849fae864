#include "kernels/quant/quantized_a.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/quant/quantized_a.cpp"
#include <hwy/foreach_target.h>

#include "kernels/integers-inl.h"
#include "kernels/panels-inl.h"
#include "kernels/quant/magnitude-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

#ifdef POLYROPE_INTEGERS

constexpr int kZeroPoint = zero_point_of_a(kFusedScheme);

/// What a's elements become.
enum class Target { kInt16, kInt16Weights, kScaledInt16, kQueries, kWeights, kInputs };

/// Attention weights are dithered: they round up from thresholds that are spread evenly over [0, 1). Rounded
/// to nearest, the many small weights beside a large one would all be lost, and the result would lean to its
/// value.
alignas(kCacheLine) constexpr auto kDither = [] {
  std::array<float, kMaxSide> dither{};
  double threshold = 0.5;
  for (float& value : dither) {
    value = static_cast<float>(threshold);
    threshold += std::numbers::phi - (threshold + std::numbers::phi < 2 ? 1 : 2);
  }
  return dither;
}();

/// Quantizes rows against b's row scales and row offsets, which are padded with zeros to whole chunks.
/// `kShortSums` is for QuantScheme::kInt8, which limits the norm of each half chunk in place of the row's.
template <Target kTarget, bool kShortSums = false>
class RowQuantizer {
 public:
  RowQuantizer(ConstRows a, const float* b_scales, const float* b_offsets, QuantLimits limits)
      : a_(a), b_scales_(b_scales), b_offsets_(b_offsets), limits_(limits) {}

  /// For kQueries, returns the largest sum of a row's squares, and the largest scale.
  HWY_FLATTEN std::array<float, 2> quantize(const QuantizedA to) const {
    const Floats d;
    Vector most_squares = hn::Zero(d), coarsest = hn::Zero(d);
    // A lane for each row, so that they share the reductions, the root and the division.
    for_each_piece({0, a_.count}, kLanes, [&](Span rows) HWY_ATTR {
      const Index count = rows.size();
      Measures measures;
      for (Index i = 0; i < count; ++i) measure(rows.begin + i, measures, i);
      Magnitude magnitudes;
      magnitudes.largest = measures[kLargest].maxima(count);
      if constexpr (kHasSquares) magnitudes.squares = measures[kSquares].sums(count);
      most_squares = hn::Max(magnitudes.squares, most_squares);
      // A projection has no finer type to fall back on, so a row that is not finite gets an offset of NaN.
      const Vector no_offset =
          kTarget == Target::kInputs ? hn::Mul(magnitudes.squares, hn::Zero(d)) : hn::Zero(d);
      store(kHasOffsets ? measures[kOffset].sums(count) : no_offset, d, to.offsets + rows.begin);
      if constexpr (kShortSums) magnitudes.squares = measures[kLongestHalf].maxima(count);

      const Vector scales = magnitudes.scale(kShortSums ? kChunk / 2 : a_.width, limits_);
      coarsest = hn::Max(scales, coarsest);
      HWY_ALIGN float inverses[kLanes];
      store(scales, d, to.scales + rows.begin);
      store(hn::Div(hn::Set(d, 1.0F), scales), d, inverses);
      for (Index row = rows.begin; row < rows.end; ++row) {
        write(row, hn::Set(d, inverses[row - rows.begin]), to.words.row<std::int32_t>(row));
      }
    });
    return {hn::GetLane(hn::MaxOfLanes(d, most_squares)), hn::GetLane(hn::MaxOfLanes(d, coarsest))};
  }

 private:
  static constexpr bool kSignedBytes = kTarget == Target::kQueries || kTarget == Target::kInputs;
  static constexpr bool kBytes = kSignedBytes || kTarget == Target::kWeights;
  static constexpr bool kWeights = kTarget == Target::kWeights || kTarget == Target::kInt16Weights;
  static constexpr bool kHasOffsets = kTarget == Target::kQueries || kTarget == Target::kScaledInt16;
  static constexpr bool kHasSquares = kTarget != Target::kWeights;
  /// How many vectors of floats fill one vector of integers.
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
      x[v] = masked_load(hn::FirstN(d, left), d, in + columns.end - left);
    }
    visit(i, x);
  }

  HWY_INLINE Vector scaled(Vector x, Index column) const {
    if constexpr (kTarget == Target::kInt16 || kTarget == Target::kInt16Weights || kTarget == Target::kInputs)
      return x;
    return hn::Mul(x, load(Floats(), b_scales_ + column));
  }

  HWY_INLINE void measure(Index row, Measures& measures, Index index) const {
    const Floats d;
    Magnitude whole;
    Vector longest_half = hn::Zero(d);
    Vector offsets[2] = {hn::Zero(d), hn::Zero(d)};
    const auto add_chunk = [&](Span chunk) HWY_ATTR {
      Magnitude magnitudes[2];
      for_each_vectors(row, chunk, [&](Index column, const Vectors& x) HWY_ATTR {
        HWY_UNROLL(4)
        for (int v = 0; v < kVectors; ++v) {
          magnitudes[v % 2].template add<!kWeights>(scaled(x[v], column + v * kLanes));
          if constexpr (kHasOffsets)
            offsets[v % 2] = hn::MulAdd(x[v], load(d, b_offsets_ + column + v * kLanes), offsets[v % 2]);
        }
      });
      magnitudes[0].add(magnitudes[1]);
      return magnitudes[0];
    };
    if constexpr (kShortSums) {
      for_each_piece({0, a_.width}, kChunk, [&](Span chunk) HWY_ATTR {
        const Magnitude norm = add_chunk(chunk);
        whole.add(norm);
        longest_half = hn::Max(longest_half, sum_by_half(norm.squares));
      });
      measures[kLongestHalf][index] = longest_half;
    } else {
      whole = add_chunk({0, a_.width});
    }
    measures[kLargest][index] = whole.largest;
    if constexpr (kHasSquares) measures[kSquares][index] = whole.squares;
    if constexpr (kHasOffsets) measures[kOffset][index] = hn::Add(offsets[0], offsets[1]);
  }

  /// May write one vector past the row's end. Attention weights outgrow the first-level cache, so this
  /// prefetches a later row of them.
  HWY_INLINE void write(Index row, Vector inverse, std::int32_t* words) const {
    const Floats d;
    const float* later = a_.row<float>(std::min(row + kLanes, a_.count - 1));
    for_each_vectors(row, {0, a_.width}, [&](Index column, const Vectors& x) HWY_ATTR {
      IntegerVector integers[kVectors];
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        if constexpr (kWeights) hwy::Prefetch(later + column + v * kLanes);
        const Vector value = scaled(x[v], column + v * kLanes);
        if constexpr (kWeights || (kBytes && kZeroPoint != 0)) {
          const Vector lift =
              kSignedBytes ? hn::Set(d, kZeroPoint + 0.5F) : load(d, &kDither[column + v * kLanes]);
          integers[v] = truncated(hn::MulAdd(value, inverse, lift));
        } else {
          integers[v] = nearest(hn::Mul(value, inverse));
        }
      }
      if constexpr (kBytes) {
        hn::StoreU(to_bytes(integers), Integers(), words);
      } else {
        hn::StoreU(to_int16(integers[0], integers[1]), Integers(), words);
      }
      words += kLanes;
    });
  }

  const ConstRows a_;
  const float* const b_scales_;
  const float* const b_offsets_;
  const QuantLimits limits_;
};

template <bool kShortSums>
void quantize_against_bytes(ConstRows a, const QuantizedB& b, Index first, QuantizedA& to) {
  const float norm = kShortSums ? kHalfChunkNormOfA : kAnyNorm;
  const float *b_scales = b.row_scales() + first, *b_offsets = b.row_offsets() + first;
  if (b.role == Role::kValues) {
    constexpr float kLargestWeight = kZeroPoint + 126;  // dithering adds up to 1
    RowQuantizer<Target::kWeights, kShortSums>(a, b_scales, b_offsets, {kLargestWeight, norm}).quantize(to);
    return;
  }
  const auto [squares, scale] =
      RowQuantizer<Target::kQueries, kShortSums>(a, b_scales, b_offsets, {127, norm}).quantize(to);
  // Rounding to a scale has a variance of scale^2 / 12.
  const QuantizedB::WorstColumn worst = b.worst_column();
  to.error = std::sqrt((scale * scale * worst.squares + squares * worst.scale * worst.scale) / 12);
}

void quantize_against_quantized(ConstRows a, const QuantizedB& b, Index first, QuantizedA& to) {
  if (b.scheme == QuantScheme::kInt8) return quantize_against_bytes<true>(a, b, first, to);
  if (in_bytes(b.scheme)) return quantize_against_bytes<false>(a, b, first, to);
  b.role == Role::kValues
      ? RowQuantizer<Target::kInt16Weights>(a, nullptr, nullptr, kInt16Limits).quantize(to)
      : RowQuantizer<Target::kInt16>(a, nullptr, nullptr, kInt16Limits).quantize(to);
}

void quantize_alone(ConstRows a, QuantLimits limits, const QuantizedA& to) {
  limits.norm < kAnyNorm ? RowQuantizer<Target::kInputs, true>(a, nullptr, nullptr, limits).quantize(to)
                         : RowQuantizer<Target::kInputs>(a, nullptr, nullptr, limits).quantize(to);
}

void quantize_against_panels(ConstRows a, const Panels& b, Index first, Span live, QuantizedA& to) {
  const Floats d;
  HWY_ALIGN float b_scales[kMaxSide], b_offsets[kMaxSide];
  const auto* ranges = reinterpret_cast<const std::uint32_t*>(b.quantizations());
  for (Index i = 0; i < round_up(a.width, 2 * kLanes); i += kLanes) {
    const Span part = moved(clamp(live, moved({0, kLanes}, first + i)), -first - i);
    const auto lanes = hn::AndNot(hn::FirstN(Words(), part.begin), hn::FirstN(Words(), part.end));
    const auto range = masked_load(lanes, Words(), ranges + first + i);
    store(low_bf16(range), d, b_scales + i);
    store(high_bf16(range), d, b_offsets + i);
  }
  RowQuantizer<Target::kScaledInt16>(a, b_scales, b_offsets, {kLargestInt16, kInt16Limits.norm}).quantize(to);
}

#else

// NOLINTBEGIN(*-named-parameter): never called
void quantize_against_quantized(ConstRows, const QuantizedB&, Index, QuantizedA&) {}
void quantize_alone(ConstRows, QuantLimits, const QuantizedA&) {}
void quantize_against_panels(ConstRows, const Panels&, Index, Span, QuantizedA&) {}
// NOLINTEND(*-named-parameter)

#endif

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(quantize_against_quantized);
HWY_EXPORT(quantize_alone);
HWY_EXPORT(quantize_against_panels);

QuantizedA QuantizedA::at(float* memory, QuantScheme scheme, Index rows, Index padded_rows, Index depth) {
  const Index words = divide_up(depth, in_bytes(scheme) ? 4 : 2);
  const Index slots = round_up(padded_rows, kColumnGroup);
  return {
      .words = {memory + 2 * slots, Type::kF32, rows, words}, .scales = memory, .offsets = memory + slots};
}

void quantize_a(ConstRows a, const QuantizedB& b, Index first, QuantizedA& to) {
  HWY_DYNAMIC_DISPATCH(quantize_against_quantized)(a, b, first, to);
}

void quantize_to_bytes(ConstRows a, QuantLimits limits, const QuantizedA& to) {
  HWY_DYNAMIC_DISPATCH(quantize_alone)(a, limits, to);
}

void quantize_a(ConstRows a, const Panels& b, Index first, Span live, QuantizedA& to) {
  HWY_DYNAMIC_DISPATCH(quantize_against_panels)(a, b, first, live, to);
}

}  // namespace polyrope::kernels
#endif
