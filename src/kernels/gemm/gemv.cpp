#include "kernels/gemm/gemv.h"

#include <hwy/cache_control.h>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/gemv.cpp"
#include <hwy/foreach_target.h>

#include "kernels/quant/strips-inl.h"
#include "kernels/quant/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

#ifdef POLYROPE_INTEGERS

#ifdef POLYROPE_X86

constexpr Index kMaxChunks = QuantizedWeights::kMaxDepth / kChunk;

/// One row of a in signed bytes, and for each chunk, what takes the weights' zero point out of its sums.
template <bool kFused>
struct SignedRow {
  HWY_INLINE void load(const std::int32_t* unsigned_words, Index chunks, int zero_point) {
    const Integers d;
    for (Index chunk = 0; chunk < chunks; ++chunk) {
      IntegerVector halves = hn::Zero(d);
      for (Index i = chunk * kChunkWords; i < (chunk + 1) * kChunkWords; i += kLanes) {
        const IntegerVector bytes =  // without a's zero point of 128
            hn::Xor(hn::LoadU(d, unsigned_words + i), hn::Set(d, static_cast<std::int32_t>(0x80808080)));
        hn::Store(bytes, d, words + i);
        halves = add_halves(halves, dot_int8(hn::Set(d, 0x01010101), bytes));
      }
      const auto compensation = [&](std::int32_t half) HWY_ATTR {
        return -zero_point * hn::GetLane(hn::SumOfLanes(d, dot_int16(halves, hn::Set(d, half))));
      };
      const std::int32_t low = compensation(1), high = compensation(1 << 16);
      compensations[chunk] = kFused ? low + high : (low & 0xFFFF) | high << 16;
    }
  }

  HWY_ALIGN std::int32_t words[kMaxChunks * kChunkWords];
  std::int32_t compensations[kMaxChunks];
};

#else

/// One row of a, which is in signed bytes already.
template <bool kFused>
struct SignedRow {
  HWY_INLINE void load(const std::int32_t* signed_words, Index /*chunks*/, int /*zero_point*/) {
    words = signed_words;
  }

  const std::int32_t* words;
};

#endif

/// The sums of `kRows` rows against several strips, each from another plane: as many as the registers allow.
template <Type kType, bool kFused, int kRows>
class StripSums {
 public:
  static constexpr int kStrips = QuantizedWeights::kPlanes / kRows;

  HWY_INLINE StripSums(const QuantizedWeights& weights, Index column) : column_(column) {
    for (int s = 0; s < kStrips; ++s) strips_[s] = weights.strip_of(column + s * kColumnGroup);
    for (IntegerVector& total : totals_) total = hn::Zero(Integers());
  }

  /// On x86 without VNNI, a chunk is summed in halves of words, as in QuantScheme::kInt8. They wrap around,
  /// but end in range. Meanwhile it prefetches what lies `ahead` bytes on.
  HWY_INLINE void add_chunk(const SignedRow<kFused> (&rows)[kRows], Index chunk, Index ahead) {
    constexpr Index kPairBytes = (kType == Type::kInt4 ? 1 : 2) * kCacheLine;
    const Integers d;
    IntegerVector sums[kSums];
    HWY_UNROLL(16)
    for (int i = 0; i < kSums; ++i) {
      if constexpr (kCompensated) {
        sums[i] = hn::Set(d, rows[i % kRows].compensations[chunk]);
      } else {
        sums[i] = totals_[i];
      }
    }
    HWY_UNROLL(1)
    for (Index pair = chunk * kChunkWords / 2; pair < (chunk + 1) * kChunkWords / 2; ++pair) {
      HWY_UNROLL(16)
      for (int v = 0; v < kStrips * kStripVectors; ++v) {
        const std::byte* strip = strips_[v / kStripVectors];
        for (Index byte = 0; byte < kPairBytes && v % kStripVectors == 0; byte += kCacheLine)
          hwy::Prefetch(strip + ahead + pair * kPairBytes + byte);
        const WordPair b = read_strip<kType>(strip, pair, v % kStripVectors);
        HWY_UNROLL(16)
        for (int i = 0; i < 2 * kRows; ++i)
          add_byte_dot<kFused>(b.words[i % 2], hn::Set(d, rows[i / 2].words[2 * pair + i % 2]),
                               sums[v * kRows + i / 2]);
      }
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kSums; ++i)
      totals_[i] = kCompensated ? hn::Add(totals_[i], kFused ? sums[i] : widen_halves(sums[i])) : sums[i];
  }

  HWY_INLINE void store(const GemmArgs& args, Index first_row) const {
    const QuantizedA& a = *args.quantized_a;
    HWY_UNROLL(16)
    for (int i = 0; i < kSums; ++i) {
      const Index row = first_row + i % kRows, within = i / kRows * kLanes;
      if (column_ + within >= args.c.width) break;
      const auto* scales =
          reinterpret_cast<const float*>(strips_[within / kColumnGroup]) + within % kColumnGroup;
      store_sum(totals_[i], load(Floats(), scales), a.scales[row], a.offsets[row], args.accumulate,
                args.c.row<float>(row) + column_ + within);
    }
  }

 private:
  static constexpr bool kCompensated = zero_point_of_a(kFusedScheme) != 0;
  /// By strip, vector and row.
  static constexpr int kSums = kStrips * kStripVectors * kRows;

  Index column_;
  const std::byte* strips_[kStrips];
  IntegerVector totals_[kSums];
};

template <Type kType, bool kFused, int kRows>
HWY_FLATTEN void multiply_rows(const GemmArgs& args, Index first_row) {
  using Sums = StripSums<kType, kFused, kRows>;
  const QuantizedWeights weights = *args.weights;
  const Index chunks = weights.depth / kChunk;
  SignedRow<kFused> rows[kRows];
  for (int r = 0; r < kRows; ++r)
    rows[r].load(args.quantized_a->words.row<std::int32_t>(first_row + r), chunks, weights.zero_point());

  // Later rows find this block in the caches, and so can fetch the next.
  constexpr Index kNear = 10 * kCacheLine;
  const Index ahead = first_row == 0 ? kNear : weights.plane_bytes();
  for (Index column = 0; column < weights.width; column += Sums::kStrips * kColumnGroup) {
    Sums sums(weights, column);
    for (Index chunk = 0; chunk < chunks; ++chunk) sums.add_chunk(rows, chunk, ahead);
    sums.store(args, first_row);
  }
}

template <Type kType, bool kFused>
void multiply_all_rows(const GemmArgs& args) {
  const Index rows = args.c.count;
  for (Index row = 0; row + 4 <= rows; row += 4) multiply_rows<kType, kFused, 4>(args, row);
  if (rows % 4 >= 2) multiply_rows<kType, kFused, 2>(args, round_down(rows, 4));
  if (rows % 2 == 1) multiply_rows<kType, kFused, 1>(args, rows - 1);
}

void quantized_gemv(bool fused, const GemmArgs& args) {
  if (args.weights->type == Type::kInt4)
    return fused ? multiply_all_rows<Type::kInt4, true>(args) : multiply_all_rows<Type::kInt4, false>(args);
  fused ? multiply_all_rows<Type::kInt8, true>(args) : multiply_all_rows<Type::kInt8, false>(args);
}

#else

void quantized_gemv(bool /*fused*/, const GemmArgs& /*args*/) {}  // never called

#endif

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(quantized_gemv);

void quantized_gemv(bool fused, const GemmArgs& args) { HWY_DYNAMIC_DISPATCH(quantized_gemv)(fused, args); }

}  // namespace polyrope::kernels
#endif
