#include "kernels/gemm/simd_float.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/simd_float.cpp"
#include <hwy/foreach_target.h>

#include "kernels/gemm/microtiles-inl.h"
#include "kernels/panels-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

template <Type kType, int kRows, int kVectors>
HWY_INLINE void sum_microtile(const float* a, Index stride, PanelReader<kType, kVectors> b, Span live,
                              Lookahead& lookahead, Vector (&sums)[kRows][kVectors]) {
  const auto add_row = [&]<int kRow>() HWY_ATTR {
    Vector lanes[kVectors];
    HWY_UNROLL(8)
    for (int v = 0; v < kVectors; ++v) lanes[v] = b.template read<kRow>(v);
    HWY_UNROLL(6)
    for (int r = 0; r < kRows; ++r) {
      const Vector factor = hn::Set(Floats(), a[r * stride]);
      HWY_UNROLL(8)
      for (int v = 0; v < kVectors; ++v) sums[r][v] = hn::MulAdd(factor, lanes[v], sums[r][v]);
    }
    ++a;
  };

  Index left = live.size();
  if (live.begin % 2 == 1) {
    add_row.template operator()<1>();
    b.next_pair();
    --left;
  }
  for (; left >= 2; left -= 2) {
    lookahead.fetch<2 * kVectors * kLanes * size_of(kType)>();
    add_row.template operator()<0>();
    // A tall microtile has no registers to hold a pair's words for its second row: GCC would spill sums.
    if constexpr (kRows > 4) HWY_FENCE;
    add_row.template operator()<1>();
    b.next_pair();
  }
  if (left == 1) add_row.template operator()<0>();
}

template <Type kType>
struct FloatKernel {
  // A microtile of c stays in registers while b is read: 6 rows of 4 vectors out of 32 registers, or of 2 out
  // of 16. Lower microtiles are wider, or the multiply-adds would wait for each other. (4 rows of 3 vectors
  // need one register too many on AVX2.) NEON has no operands in memory, so it holds fewer rows.
  // The portable loops get few sizes, since each is slow to compile.
  static constexpr bool kPortable = HWY_TARGET == HWY_EMU128;
  static constexpr int kTileRows = kPortable ? 2 : (HWY_ARCH_ARM_A64 ? (kType == Type::kInt8 ? 4 : 5) : 6);
  static constexpr bool kWholeGroups = kPortable;
  static constexpr bool kNarrowStrips = false;
  static constexpr Index kStepRows = 2;
  static constexpr int tile_vectors(Index rows) {
    constexpr int kOutOfSixteen[] = {8, 4, 3, 2, 2, 2};
    if (kPortable) return 4;
    if (kRegisters == 16) return kOutOfSixteen[rows - 1];
    return kLanes == 4 && rows <= (kType == Type::kF32 ? 2 : 1) ? 8 : 4;
  }

  template <int kRows, int kVectors>
  static void multiply(const GemmArgs& p, Span rows, Index column, Lookahead& shared_lookahead) {
    const Floats d;
    const PanelReader<kType, kVectors> b(p.b, p.live.begin, column);
    const Span live = p.live;
    const Index a_stride = p.a.stride;
    const Index c_stride = p.c.stride;
    const bool accumulate = p.accumulate;
    const auto* a = static_cast<const float*>(p.a.at(rows.begin, live.begin - p.depth.begin));
    auto* c = static_cast<float*>(p.c.at(rows.begin, column - p.columns.begin));
    Lookahead lookahead = shared_lookahead;

    for (Index row = rows.begin; row < rows.end; row += kRows, a += kRows * a_stride) {
      if (p.prefetcher) p.prefetcher->fetch_some(kLanes);
      Vector sums[kRows][kVectors];
      HWY_UNROLL(24)
      for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(d);
      sum_microtile(a, a_stride, b, live, lookahead, sums);
      HWY_UNROLL(6)
      for (int r = 0; r < kRows; ++r, c += c_stride) {
        HWY_UNROLL(8)
        for (int v = 0; v < kVectors; ++v) {
          store(accumulate ? hn::Add(sums[r][v], load(d, c + v * kLanes)) : sums[r][v], d, c + v * kLanes);
        }
      }
    }
    shared_lookahead = lookahead;
  }
};

void simd_float_gemm(const GemmArgs& args) {
  with_packed_type(args.b.type, [&](auto type) HWY_ATTR { cover_with_microtiles<FloatKernel<type>>(args); });
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(simd_float_gemm);

void simd_float_gemm(const GemmArgs& args) { HWY_DYNAMIC_DISPATCH(simd_float_gemm)(args); }

}  // namespace polyrope::kernels
#endif
