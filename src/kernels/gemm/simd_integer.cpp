#include "kernels/gemm/simd_integer.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/simd_integer.cpp"
#include <hwy/foreach_target.h>

#include "kernels/gemm/microtiles-inl.h"
#include "kernels/quant/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

#ifdef POLYROPE_X86

HWY_INLINE IntegerVector load_or_zero(const std::int32_t* words, Index index) {
  return words ? hn::LoadU(Integers(), words + index) : hn::Zero(Integers());
}

template <QuantScheme kScheme, bool kVnni>
struct IntegerKernel {
  // On AVX-512 VNNI, 6 rows of 4 vectors run 12 to 23% faster than 8 rows of 2.
  static constexpr int kTileRows = kVnni ? 6 : kLanes / 2;
  static constexpr bool kWholeGroups = true;
  static constexpr bool kNarrowStrips = true;
  static constexpr int tile_vectors(Index /*rows*/) { return kVnni && kLanes == 16 ? 4 : 2; }
  static constexpr Index kChunkWords = kChunk / 4;
  static constexpr bool kStored = kScheme == QuantScheme::kStoredInt8;
  /// The rows of b between two prefetches: four words.
  static constexpr Index kStepRows = kStored ? 8 : 4;
  static constexpr bool kBytes = in_bytes(kScheme);

  static HWY_INLINE IntegerVector read(const std::byte* b) {
    if constexpr (!kStored) return hn::LoadU(Integers(), reinterpret_cast<const std::int32_t*>(b));
    const hn::Repartition<std::int16_t, Floats> halves;
    const hn::Rebind<std::int8_t, decltype(halves)> bytes;
    return hn::BitCast(Integers(),
                       hn::PromoteTo(halves, hn::LoadU(bytes, reinterpret_cast<const std::int8_t*>(b))));
  }

  /// Walks down a microtile's rows of a and columns of b, whose panels are one column group wide.
  template <int kRows, int kVectors>
  struct Walk {
    static constexpr Index kWordBytes = kColumnGroup * (kStored ? 2 : 4);
    using Sums = IntegerVector[kRows][kVectors];

    const std::int32_t* a[kRows];
    const std::byte* b;
    /// From one of b's vectors to the next, if they are in different panels.
    Index apart;

    HWY_INLINE void add_word(int word, Sums& sums) const {
      IntegerVector lanes[kVectors];
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v)
        lanes[v] = read(b + word * kWordBytes + v * (kLanes < kColumnGroup ? kWordBytes / 2 : apart));
      IntegerVector spare = lanes[0];
      HWY_UNROLL(8)
      for (int r = 0; r < kRows; ++r) {
        const IntegerVector factor = hn::Set(Integers(), a[r][word]);
        if constexpr (kVnni) {
          HWY_UNROLL(4)
          for (int v = 0; v < kVectors; ++v) add_fused_dot<kBytes>(factor, lanes[v], sums[r][v]);
        } else {
          add_dots<kBytes>(factor, lanes[0], lanes[kVectors - 1], sums[r][0],
                           kVectors == 2 ? sums[r][kVectors - 1] : spare);
        }
      }
    }
    HWY_INLINE void skip(Index words) {
      HWY_UNROLL(8)
      for (const std::int32_t*& row : a) row += words;
      b += words * kWordBytes;
    }

    /// Sums the next `count` words, from `compensations` on.
    HWY_INLINE void sum(Index count, const std::int32_t* compensations, Lookahead& lookahead, Sums& sums) {
      HWY_UNROLL(24)
      for (int i = 0; i < kRows * kVectors; ++i)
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
      if constexpr (kRows == kTileRows && !kVnni) add_runs.template operator()<kChunkWords>();
      add_runs.template operator()<4>();
      for (; count > 0; --count, skip(1)) add_word(0, sums);
    }
  };

  template <int kRows, int kVectors>
  static HWY_FLATTEN void multiply(const GemmArgs& p, Span rows, Index column, Lookahead& shared_lookahead,
                                   const SumScales& scales) {
    const Span words = kStored ? Span{p.live.begin / 2, divide_up(p.live.end, 2)} : p.live;
    const std::byte* top = p.b.element(kStored ? 2 * words.begin : words.begin, column);
    const Index apart = p.b.panel_bytes();
    const Index a_stride = p.a.stride, c_stride = p.c.stride;
    const auto* a =
        static_cast<const std::int32_t*>(p.a.at(rows.begin, words.begin - p.depth.begin / (kStored ? 2 : 1)));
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

      IntegerVector totals[kRows][kVectors];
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
          store_sum(totals[r][v],
                    kStored ? hn::Set(Floats(), 1.0F) : load(Floats(), column_scales + v * kLanes), row_scale,
                    offset, accumulate, c + v * kLanes);
        }
      }
    }
    shared_lookahead = lookahead;
  }
};

template <bool kVnni>
void multiply_with(QuantScheme scheme, const GemmArgs& args, const SumScales& scales) {
  if (scheme == QuantScheme::kInt16)
    return cover_with_microtiles<IntegerKernel<QuantScheme::kInt16, kVnni>>(args, scales);
  if (scheme == QuantScheme::kStoredInt8)
    return cover_with_microtiles<IntegerKernel<QuantScheme::kStoredInt8, kVnni>>(args, scales);
  cover_with_microtiles<IntegerKernel<kVnni ? QuantScheme::kVnniInt8 : QuantScheme::kInt8, kVnni>>(args,
                                                                                                   scales);
}

void simd_integer_gemm(QuantScheme scheme, bool vnni, const GemmArgs& args, const SumScales& scales) {
  vnni ? multiply_with<true>(scheme, args, scales) : multiply_with<false>(scheme, args, scales);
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

void simd_integer_gemm(QuantScheme scheme, bool vnni, const GemmArgs& args, const SumScales& scales) {
  HWY_DYNAMIC_DISPATCH(simd_integer_gemm)(scheme, vnni, args, scales);
}

void dequantize_sums(ConstRows sums, const SumScales& scales, Index first, Rows c, bool accumulate) {
  HWY_DYNAMIC_DISPATCH(dequantize_sums)(sums, scales, first, c, accumulate);
}

}  // namespace polyrope::kernels
#endif
