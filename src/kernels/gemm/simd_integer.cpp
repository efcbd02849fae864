#include "kernels/gemm/simd_integer.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/simd_integer.cpp"
#include <hwy/foreach_target.h>

#include "kernels/gemm/microtiles-inl.h"
#include "kernels/quant/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

#ifdef POLYROPE_INTEGERS

HWY_INLINE IntegerVector load_or_zero(const std::int32_t* words, Index index) {
  return words ? hn::LoadU(Integers(), words + index) : hn::Zero(Integers());
}

template <QuantScheme kScheme, bool kFused>
struct IntegerKernel {
  static constexpr bool kStored = kScheme == QuantScheme::kStoredInt8;
  /// Each row of a meets a word of b with this many words, and has sums for each.
  static constexpr int kParts = kStored ? kInt16Parts : 1;
  static constexpr bool kBytes = in_bytes(kScheme) || kParts == 2;
  /// The rows of b, as it is given, that make one word.
  static constexpr Index kWordRows = kStored ? 2 * kParts : 1;

  // On AVX-512 VNNI, 6 rows of 4 vectors run 12 to 23% faster than 8 rows of 2. NEON needs 4 vectors for a
  // column group, and has as many rows as do not spill.
  static constexpr int kTileRows =
      HWY_ARCH_X86 ? (kFused ? 6 : kLanes / 2) : (kFused ? (kStored ? 3 : 5) : 4);
  static constexpr int tile_vectors(Index /*rows*/) {
    return !HWY_ARCH_X86 || (kFused && kLanes == 16) ? 4 : 2;
  }
  static constexpr bool kWholeGroups = true;
  static constexpr bool kNarrowStrips = true;
  /// The rows of b between two prefetches: four words.
  static constexpr Index kStepRows = 4 * kWordRows;

  static HWY_INLINE IntegerVector read(const std::byte* group, int vector) {
    if constexpr (kStored) return read_stored(group, vector);
    return hn::LoadU(Integers(), reinterpret_cast<const std::int32_t*>(group) + vector * kLanes);
  }

  /// Walks down a microtile's rows of a and columns of b, whose panels are one column group wide.
  template <int kRows, int kVectors>
  struct Walk {
    static constexpr Index kWordBytes = kColumnGroup * (kStored ? kWordRows : 4);
    using Sums = IntegerVector[kRows * kParts][kVectors];

    const std::int32_t* a[kRows];
    const std::byte* b;
    /// From one of b's vectors to the next, if they are in different panels.
    Index apart;

    HWY_INLINE void add_word(int word, Sums& sums) const {
      IntegerVector lanes[kVectors];
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v)
        lanes[v] = kLanes < kColumnGroup ? read(b + word * kWordBytes, v)
                                         : read(b + word * kWordBytes + v * apart, 0);
      [[maybe_unused]] IntegerVector spare = lanes[0];
      HWY_UNROLL(8)
      for (int r = 0; r < kRows * kParts; ++r) {
        const IntegerVector factor = hn::Set(Integers(), a[r / kParts][word * kParts + r % kParts]);
        if constexpr (kFused) {
          HWY_UNROLL(4)
          for (int v = 0; v < kVectors; ++v) add_fused_dot<kBytes>(factor, lanes[v], sums[r][v]);
        } else {
          constexpr int kSecond = kVectors > 1 ? 1 : 0;
          add_dots<kBytes>(factor, lanes[0], lanes[kSecond], sums[r][0],
                           kVectors > 1 ? sums[r][kSecond] : spare);
          if constexpr (kVectors == 4) add_dots<kBytes>(factor, lanes[2], lanes[3], sums[r][2], sums[r][3]);
        }
      }
    }
    HWY_INLINE void skip(Index words) {
      HWY_UNROLL(8)
      for (const std::int32_t*& row : a) row += words * kParts;
      b += words * kWordBytes;
    }

    /// Sums the next `count` words, from `compensations` on.
#if HWY_COMPILER_CLANG  // it flattens only one level, and would leave the sums in memory
    HWY_FLATTEN
#endif
    HWY_INLINE void sum(Index count, const std::int32_t* compensations, Lookahead& lookahead, Sums& sums) {
      HWY_UNROLL(24)
      for (int i = 0; i < kRows * kParts * kVectors; ++i)
        sums[i / kVectors][i % kVectors] = load_or_zero(compensations, i % kVectors * kLanes);
      // A few rows wait for memory, so all bytes of b are prefetched. Many rows share what they fetch, so one
      // line a step is enough.
      constexpr Index kStepBytes =
          kStored || kRows < kTileRows ? kStepRows * kVectors * kLanes * (kStored ? 1 : 4) : kCacheLine;
      const auto add_runs = [&]<int kWords>() HWY_ATTR {
        for (; count >= kWords; count -= kWords, skip(kWords)) {
          HWY_UNROLL(16)
          for (int word = 0; word < kWords; ++word) {
            if (word % 4 == 0) lookahead.fetch<kStepBytes>();
            add_word(word, sums);
          }
        }
      };
      if constexpr (kRows == kTileRows && !kFused && HWY_ARCH_X86)
        add_runs.template operator()<kChunkWords>();
      add_runs.template operator()<4>();
      for (; count > 0; --count, skip(1)) add_word(0, sums);
    }
  };

  template <int kRows, int kVectors>
  static HWY_FLATTEN void multiply(const GemmArgs& p, Span rows, Index column, Lookahead& shared_lookahead,
                                   const SumScales& scales) {
    const Span words = kStored ? Span{p.live.begin / kWordRows, divide_up(p.live.end, kWordRows)} : p.live;
    const std::byte* top = p.b.element(kWordRows * words.begin, column);
    const Index apart = p.b.panel_bytes();
    const Index a_stride = p.a.stride, c_stride = p.c.stride;
    const auto* a = static_cast<const std::int32_t*>(
        p.a.at(rows.begin, (words.begin - p.depth.begin / kWordRows) * kParts));
    auto* c = static_cast<float*>(p.c.at(rows.begin, column - p.columns.begin));
    const float *row_scales = scales.a->scales, *offsets = scales.a->offsets;
    const float* column_scales = kStored ? nullptr : scales.column_scales + column;
    const Index compensations_stride = scales.compensations_stride;
    const bool accumulate = p.accumulate;
    Lookahead lookahead = shared_lookahead;

    for (Index row = rows.begin; row < rows.end; row += kRows) {
      if (p.prefetcher) p.prefetcher->fetch_some(kLanes);
      Walk<kRows, kVectors> walk{.b = top, .apart = apart};
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r, a += a_stride) walk.a[r] = a;

      IntegerVector totals[kRows * kParts][kVectors];
      const std::int32_t* compensations =
          kBytes && scales.compensations ? scales.compensations + column : nullptr;
      if constexpr (kScheme != QuantScheme::kInt8) {
        walk.sum(words.size(), compensations, lookahead, totals);
      } else {
        const auto add_chunk = [&](Index count, bool first) HWY_ATTR {
          IntegerVector halves[kRows][kVectors];
          walk.sum(count, compensations, lookahead, halves);
          if (compensations) compensations += compensations_stride;
          HWY_UNROLL(16)
          for (int i = 0; i < kRows * kVectors; ++i) {
            IntegerVector& total = totals[i / kVectors][i % kVectors];
            const IntegerVector sum = widen_halves(halves[i / kVectors][i % kVectors]);
            total = first ? sum : hn::Add(total, sum);
          }
        };
        Index left = words.size() - kChunkWords;
        left >= 0 ? add_chunk(kChunkWords, true) : add_chunk(words.size(), true);
        for (; left >= kChunkWords; left -= kChunkWords) add_chunk(kChunkWords, false);
        if (left > 0) add_chunk(left, false);
      }

      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r, c += c_stride) {
        const float row_scale = row_scales[row + r], offset = offsets[row + r];
        HWY_UNROLL(4)
        for (int v = 0; v < kVectors; ++v) {
          if constexpr (kParts == 2)
            totals[r][v] = hn::Add(totals[2 * r][v], hn::ShiftLeft<8>(totals[2 * r + 1][v]));
          store_sum(totals[r][v],
                    kStored ? hn::Set(Floats(), 1.0F) : load(Floats(), column_scales + v * kLanes), row_scale,
                    offset, accumulate, c + v * kLanes);
        }
      }
    }
    shared_lookahead = lookahead;
  }
};

template <bool kFused>
void multiply_with(QuantScheme scheme, const GemmArgs& args, const SumScales& scales) {
  using enum QuantScheme;
  // Only what the table of kernels has for this architecture is compiled.
  if constexpr (HWY_ARCH_X86) {
    if (scheme == kInt16) return cover_with_microtiles<IntegerKernel<kInt16, kFused>>(args, scales);
  }
  if constexpr (HWY_ARCH_X86 || kFused) {
    if (scheme == kStoredInt8) return cover_with_microtiles<IntegerKernel<kStoredInt8, kFused>>(args, scales);
  }
  cover_with_microtiles<IntegerKernel<(HWY_ARCH_X86 && !kFused ? kInt8 : kFusedScheme), kFused>>(args,
                                                                                                 scales);
}

void simd_integer_gemm(QuantScheme scheme, bool fused, const GemmArgs& args, const SumScales& scales) {
  fused ? multiply_with<true>(scheme, args, scales) : multiply_with<false>(scheme, args, scales);
}

void dequantize_sums(const ConstRows sums, const SumScales& shared_scales, Index first, const Rows c,
                     bool accumulate) {
  const SumScales scales = shared_scales;
  for (Index row = 0; row < sums.count; ++row) {
    const auto* in = sums.row<std::int32_t>(row);
    float* out = c.row<float>(row);
    const float row_scale = scales.a->scales[row], offset = scales.a->offsets[row];
    for (Index i = 0; i < sums.width; i += kLanes) {
      const IntegerVector sum =
          hn::Add(hn::LoadU(Integers(), in + i), load_or_zero(scales.compensations, first + i));
      store_sum(sum, load(Floats(), scales.column_scales + first + i), row_scale, offset, accumulate,
                out + i);
    }
  }
}

#else

// NOLINTBEGIN(*-named-parameter): never called
void simd_integer_gemm(QuantScheme, bool, const GemmArgs&, const SumScales&) {}
void dequantize_sums(ConstRows, const SumScales&, Index, Rows, bool) {}
// NOLINTEND(*-named-parameter)

#endif

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(simd_integer_gemm);
HWY_EXPORT(dequantize_sums);

void simd_integer_gemm(QuantScheme scheme, bool fused, const GemmArgs& args, const SumScales& scales) {
  HWY_DYNAMIC_DISPATCH(simd_integer_gemm)(scheme, fused, args, scales);
}

void dequantize_sums(ConstRows sums, const SumScales& scales, Index first, Rows c, bool accumulate) {
  HWY_DYNAMIC_DISPATCH(dequantize_sums)(sums, scales, first, c, accumulate);
}

}  // namespace polyrope::kernels
#endif
