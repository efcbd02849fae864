#include "kernels/gemm/gemv.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/gemv.cpp"
#include <hwy/foreach_target.h>

#include "kernels/gemm/microtiles-inl.h"
#include "kernels/quant/strips-inl.h"
#include "kernels/quant/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

#ifdef POLYROPE_X86

constexpr Index kChunkWords = kChunk / 4;
constexpr Index kMaxChunks = QuantizedWeights::kMaxDepth / kChunk;

/// One row of a in signed bytes, and for each chunk, what takes the weights' zero point out of its sums.
template <bool kVnni>
struct SignedRow {
  HWY_INLINE void load(const std::int32_t* unsigned_words, Index chunks, int zero_point) {
    const Integers d;
    for (Index chunk = 0; chunk < chunks; ++chunk) {
      IntegerVector halves = hn::Zero(d);
      for (Index i = chunk * kChunkWords; i < (chunk + 1) * kChunkWords; i += kLanes) {
        const IntegerVector bytes =
            hn::Xor(hn::LoadU(d, unsigned_words + i), hn::Set(d, static_cast<std::int32_t>(0x80808080)));
        hn::Store(bytes, d, words + i);
        halves = add_halves(halves, dot_int8(hn::Set(d, 0x01010101), bytes));
      }
      const auto compensation = [&](std::int32_t half) HWY_ATTR {
        return -zero_point * hn::GetLane(hn::SumOfLanes(d, dot_int16(halves, hn::Set(d, half))));
      };
      const std::int32_t low = compensation(1), high = compensation(1 << 16);
      compensations[chunk] = kVnni ? low + high : (low & 0xFFFF) | high << 16;
    }
  }

  HWY_ALIGN std::int32_t words[kMaxChunks * kChunkWords];
  std::int32_t compensations[kMaxChunks];
};

/// Adds the dots of unsigned weights and signed inputs to `sum`: in words, or without VNNI in halves. It is
/// written out, since GCC would regroup the sums and run out of registers.
template <bool kVnni>
HWY_INLINE void add_byte_dot(IntegerVector weights, IntegerVector inputs, IntegerVector& sum) {
  if constexpr (kVnni) return add_fused_dot<true>(weights, inputs, sum);
  auto halves = sum.raw;
  decltype(halves) dot;
  asm("vpmaddubsw %3, %2, %1\nvpaddw %1, %0, %0"
      : "+v"(halves), "=&v"(dot)
      : "v"(weights.raw), "v"(inputs.raw));
  sum = {halves};
}

template <Type kType, bool kVnni>
struct GemvKernel {
  /// Four words are read between two prefetches.
  static constexpr Index kStepBytes = (kType == Type::kInt4 ? 2 : 4) * kCacheLine;

  template <int kRows>
  using Sums = IntegerVector[kRows][kStripVectors];

  /// Without VNNI, a chunk is summed in halves of words, as in QuantScheme::kInt8. They wrap around, but end
  /// in range.
  template <int kRows>
  static HWY_INLINE void add_chunk(const SignedRow<kVnni> (&rows)[kRows], const std::byte* strip, Index chunk,
                                   Lookahead& lookahead, Sums<kRows>& totals) {
    const Integers d;
    Sums<kRows> sums;
    HWY_UNROLL(8)
    for (int i = 0; i < kRows * kStripVectors; ++i)
      sums[i / kStripVectors][i % kStripVectors] = hn::Set(d, rows[i / kStripVectors].compensations[chunk]);
    HWY_UNROLL(1)
    for (Index first = chunk * kChunkWords / 2; first < (chunk + 1) * kChunkWords / 2; first += 2) {
      lookahead.fetch<kStepBytes>();
      HWY_UNROLL(4)
      for (int step = 0; step < 2 * kStripVectors; ++step) {
        const Index pair = first + step / kStripVectors;
        const WordPair b = read_strip<kType>(strip, pair, step % kStripVectors);
        HWY_UNROLL(8)
        for (int i = 0; i < 2 * kRows; ++i)
          add_byte_dot<kVnni>(b.words[i % 2], hn::Set(d, rows[i / 2].words[2 * pair + i % 2]),
                              sums[i / 2][step % kStripVectors]);
      }
    }
    HWY_UNROLL(8)
    for (int i = 0; i < kRows * kStripVectors; ++i) {
      const IntegerVector sum = sums[i / kStripVectors][i % kStripVectors];
      IntegerVector& total = totals[i / kStripVectors][i % kStripVectors];
      total = hn::Add(total, kVnni ? sum : widen_halves(sum));
    }
  }

  template <int kRows>
  static HWY_FLATTEN void multiply_rows(const GemmArgs& args, Index first_row, Lookahead& shared_lookahead) {
    const QuantizedWeights weights = *args.weights;
    const QuantizedA& a = *args.quantized_a;
    const Index chunks = weights.depth / kChunk;
    SignedRow<kVnni> rows[kRows];
    for (int r = 0; r < kRows; ++r)
      rows[r].load(a.words.row<std::int32_t>(first_row + r), chunks, weights.zero_point());

    Lookahead lookahead = shared_lookahead;
    const std::byte* strip = weights.data;
    for (Index column = 0; column < weights.width; column += kColumnGroup, strip += weights.strip_bytes()) {
      lookahead.fetch<kStepBytes>();  // for the strip's header
      Sums<kRows> totals;
      HWY_UNROLL(8)
      for (int i = 0; i < kRows * kStripVectors; ++i)
        totals[i / kStripVectors][i % kStripVectors] = hn::Zero(Integers());
      for (Index chunk = 0; chunk < chunks; ++chunk) add_chunk(rows, strip, chunk, lookahead, totals);
      HWY_UNROLL(8)
      for (int i = 0; i < kRows * kStripVectors; ++i) {
        const Index row = first_row + i / kStripVectors, within = i % kStripVectors * kLanes;
        store_sum(totals[i / kStripVectors][i % kStripVectors],
                  load(Floats(), reinterpret_cast<const float*>(strip) + within), a.scales[row],
                  a.offsets[row], args.accumulate, args.c.row<float>(row) + column + within);
      }
    }
    shared_lookahead = lookahead;
  }

  static void multiply(const GemmArgs& args) {
    const Index rows = args.c.count;
    const Index steps = divide_up(args.weights->width, kColumnGroup) * (args.weights->depth / 16 + 1);
    Lookahead lookahead(args.next, rows / 4 + rows % 4 / 2 + rows % 2, steps, kStepBytes);
    for (Index row = 0; row + 4 <= rows; row += 4) multiply_rows<4>(args, row, lookahead);
    if (rows % 4 >= 2) multiply_rows<2>(args, round_down(rows, 4), lookahead);
    if (rows % 2 == 1) multiply_rows<1>(args, rows - 1, lookahead);
  }
};

void quantized_gemv(const GemmArgs& args) {
  const bool vnni = for_vnni(args.weights->scheme);
  if (args.weights->type == Type::kInt4)
    return vnni ? GemvKernel<Type::kInt4, true>::multiply(args)
                : GemvKernel<Type::kInt4, false>::multiply(args);
  vnni ? GemvKernel<Type::kInt8, true>::multiply(args) : GemvKernel<Type::kInt8, false>::multiply(args);
}

#else

void quantized_gemv(const GemmArgs& /*args*/) {}  // never called

#endif

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(quantized_gemv);

void quantized_gemv(const GemmArgs& args) { HWY_DYNAMIC_DISPATCH(quantized_gemv)(args); }

}  // namespace polyrope::kernels
#endif
