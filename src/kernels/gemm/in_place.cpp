// Products with keys and values that are not packed. For the few rows of decode, reading them where they lie
// costs less than packing them would.
#include <algorithm>

#include "kernels/gemm/drivers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/in_place.cpp"
#include <hwy/foreach_target.h>

#include "kernels/gemm/microtiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// As load(), but on AVX2 it widens bf16 with one shuffle in place of two instructions.
template <class T>
HWY_INLINE Vector widen_at(const std::byte* row, Index channel) {
  const T* from = reinterpret_cast<const T*>(row) + channel;
#if HWY_TARGET == HWY_AVX2
  if constexpr (std::is_same_v<T, Bf16Bits>) {
    const hn::Repartition<std::uint8_t, Floats> bytes;
    const auto places =
        hn::Add(hn::Mul(hn::Iota(Words(), 0), hn::Set(Words(), 0x02020000)), hn::Set(Words(), 0x01008080));
    const auto both_halves = hn::LoadDup128(bytes, reinterpret_cast<const std::uint8_t*>(from));
    return hn::BitCast(Floats(), hn::TableLookupBytesOr0(both_halves, hn::BitCast(bytes, places)));
  }
#endif
  return load(Floats(), from);
}

struct Microtile;

struct MicrotileKernel {
  void (*multiply)(const GemmArgs&, const Microtile&, Span tokens, Lookahead&);
  /// How much of b it reads between two prefetches.
  Index step_bytes;
};

/// Some rows of a and c, against a few tokens of one head.
struct Microtile {
  static constexpr int kMostRows = 4;

  const float* a[kMostRows];
  float* c[kMostRows];
  /// Of the head within a token, in bytes.
  Index offset;
  MicrotileKernel kernel;
};

#if HWY_TARGET == HWY_SCALAR

struct PairOfSums {
  Vector first, second;
};
HWY_INLINE PairOfSums fold(Vector first, Vector second) { return {first, second}; }
HWY_INLINE void store_sums(PairOfSums even, PairOfSums odd, float* to) {
  for (const Vector sum : {even.first, odd.first, even.second, odd.second}) *to++ = hn::GetLane(sum);
}

#else

/// The first step in summing the lanes of four vectors. Its shuffles stay within 128 bits, where they are
/// cheap.
using PairOfSums = Vector;
HWY_INLINE Vector fold(Vector first, Vector second) {
  return hn::Add(hn::InterleaveLower(Floats(), first, second), hn::InterleaveUpper(Floats(), first, second));
}

template <class D>
HWY_INLINE void store_sum_of_blocks(hn::Vec<D> x, D d, float* to) {
  if constexpr (hn::MaxLanes(D()) == 4) {
    store(x, d, to);
  } else {
    const hn::Half<D> half;
    store_sum_of_blocks(hn::Add(hn::LowerHalf(half, x), hn::UpperHalf(half, x)), half, to);
  }
}

/// Stores the sums of the vectors 0 to 3, from fold(0, 2) and fold(1, 3).
HWY_INLINE void store_sums(Vector even, Vector odd, float* to) {
  store_sum_of_blocks(fold(even, odd), Floats(), to);
}

#endif

/// A loop whose steps read less than a cache line takes two at a time, to spend less on counting and
/// prefetching.
constexpr int steps_at_once(Index step_bytes) { return kLanes == 8 && step_bytes < kCacheLine ? 2 : 1; }

template <class T, int kRows>
struct KeyKernel {
  /// Keys in one pass, so that there are at least 4 sums and at most 8.
  static constexpr int kKeys = kRows <= 2 ? 4 : 2;
  static constexpr int kSteps = steps_at_once(kKeys * kLanes * sizeof(T));
  static constexpr Index kStepBytes = kSteps * kKeys * kLanes * sizeof(T);

  /// Writes fold(0, 2) and fold(1, 3) of four keys' dots or, with two keys a pass, the one that `odd` names.
  static HWY_INLINE void dot(const Microtile& tile, const std::byte* const* keys, int odd, Index depth,
                             Lookahead& lookahead, PairOfSums (&dots)[2][kRows]) {
    const std::byte* rows[kKeys];
    HWY_UNROLL(4)
    for (int k = 0; k < kKeys; ++k) rows[k] = keys[odd + k * 4 / kKeys] + tile.offset;
    Vector sums[kRows * kKeys];
    HWY_UNROLL(8)
    for (Vector& sum : sums) sum = hn::Zero(Floats());
    HWY_UNROLL(1)
    for (Index channel = 0; channel < depth; channel += kSteps * kLanes) {
      lookahead.fetch<kStepBytes>();
      HWY_UNROLL(16)
      for (int step = 0; step < kSteps * kRows * kKeys; ++step) {
        const int i = step % (kRows * kKeys);
        const Index at = channel + step / (kRows * kKeys) * kLanes;
        sums[i] =
            hn::MulAdd(load(Floats(), tile.a[i / kKeys] + at), widen_at<T>(rows[i % kKeys], at), sums[i]);
      }
    }
    HWY_UNROLL(4)
    for (int r = 0; r < kRows; ++r) {
      HWY_UNROLL(2)
      for (int k = 0; k < kKeys / 2; ++k)
        dots[odd + k][r] = fold(sums[r * kKeys + k], sums[r * kKeys + k + kKeys / 2]);
    }
  }

  static HWY_FLATTEN void multiply(const GemmArgs& p, const Microtile& shared_tile, Span keys,
                                   Lookahead& shared_lookahead) {
    const Microtile tile = shared_tile;
    Lookahead lookahead = shared_lookahead;
    HWY_UNROLL(1)
    for (Index key = keys.begin; key < keys.end; key += 4) {
      PairOfSums dots[2][kRows];
      HWY_UNROLL(1)
      for (int odd = 0; odd < 4 / kKeys; ++odd)
        dot(tile, p.b_rows.tokens + key, odd, p.depth.size(), lookahead, dots);
      HWY_UNROLL(4)
      for (int r = 0; r < kRows; ++r) store_sums(dots[0][r], dots[1][r], tile.c[r] + (key - p.columns.begin));
    }
    shared_lookahead = lookahead;
  }
};

template <class T, int kRows>
struct ValueKernel {
  static constexpr int kWidestStrip = kRows <= 2 || kLanes != 8 ? 4 : 2;
  static constexpr int kSteps = steps_at_once(kWidestStrip * kLanes * sizeof(T));
  static constexpr Index kStepBytes = kSteps * kWidestStrip * kLanes * sizeof(T);

  /// Covers as many channels from `channel` on as whole strips do, and returns their end.
  template <int kVectors>
  static HWY_INLINE Index add_strips(const GemmArgs& p, const Microtile& tile, Span values, Index channel,
                                     Lookahead& lookahead) {
    const std::byte* const* tokens = p.b_rows.tokens + p.depth.begin;
    const Span weights = moved(values, -p.depth.begin);
    const Index width = p.columns.end;
    HWY_UNROLL(1)
    for (; channel + kVectors * kLanes <= width; channel += kVectors * kLanes) {
      const Index offset = tile.offset + channel * Index{sizeof(T)};
      Vector sums[kRows * kVectors];
      HWY_UNROLL(16)
      for (int i = 0; i < kRows * kVectors; ++i)
        sums[i] = load(Floats(), tile.c[i / kVectors] + channel + i % kVectors * kLanes);
      const auto add = [&](Index token) HWY_ATTR {
        HWY_UNROLL(16)
        for (int i = 0; i < kRows * kVectors; ++i) {
          sums[i] = hn::MulAdd(hn::Set(Floats(), tile.a[i / kVectors][token]),
                               widen_at<T>(tokens[token] + offset, i % kVectors * kLanes), sums[i]);
        }
      };
      Index token = weights.begin;
      HWY_UNROLL(1)
      for (; token + kSteps <= weights.end; token += kSteps) {
        if constexpr (kVectors == kWidestStrip) lookahead.fetch<kStepBytes>();
        add(token);
        if constexpr (kSteps == 2) add(token + 1);
      }
      if (kSteps == 2 && token < weights.end) add(token);
      HWY_UNROLL(16)
      for (int i = 0; i < kRows * kVectors; ++i)
        store(sums[i], Floats(), tile.c[i / kVectors] + channel + i % kVectors * kLanes);
    }
    return channel;
  }

  static HWY_FLATTEN void multiply(const GemmArgs& p, const Microtile& shared_tile, Span values,
                                   Lookahead& shared_lookahead) {
    const Microtile tile = shared_tile;
    Lookahead lookahead = shared_lookahead;
    add_strips<1>(p, tile, values, add_strips<kWidestStrip>(p, tile, values, 0, lookahead), lookahead);
    shared_lookahead = lookahead;
  }
};

template <template <class, int> class Kernel, int kRows = Microtile::kMostRows>
MicrotileKernel kernel_for(Type type, Index rows) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return kernel_for<Kernel, kRows - 1>(type, rows);
  }
  MicrotileKernel kernel{};
  with_element(type, [&]<class T>(T)
                         HWY_ATTR { kernel = {Kernel<T, kRows>::multiply, Kernel<T, kRows>::kStepBytes}; });
  return kernel;
}

/// Goes through all heads of a few tokens before the next few, and meanwhile prefetches those in the order in
/// which they lie in memory.
void multiply_in_place(const GemmArgs& p) {
  constexpr Index kTokens = UnpackedRows::kAhead;
  const UnpackedRows& b = p.b_rows;
  const bool keys = p.role == Role::kKeys;
  const Index rows = p.a.count / b.heads, count = divide_up(rows, Microtile::kMostRows);
  Microtile tiles[UnpackedRows::kMostRows / Microtile::kMostRows];
  for (Index index = 0; index < count; ++index) {
    const Span own{index * rows / count, (index + 1) * rows / count};
    // One head's microtiles must prefetch in equal steps, which those of three rows and of four do.
    const Index height = count > 1 ? std::max<Index>(own.size(), 3) : rows;
    tiles[index].kernel =
        keys ? kernel_for<KeyKernel>(p.b.type, height) : kernel_for<ValueKernel>(p.b.type, height);
    for (Index r = 0; r < Microtile::kMostRows; ++r) {
      // A spare row repeats the last, and writes the same results to the same place.
      const Index row = std::min(own.begin + r, own.end - 1),
                  place = row / b.group * b.group * b.heads + row % b.group;
      tiles[index].a[r] = p.a.row<float>(place);
      tiles[index].c[r] = p.c.row<float>(place);
    }
  }

  if (!keys && !p.accumulate) std::fill_n(p.c.row<float>(0), p.c.count * p.c.stride, 0.0F);
  const Index head_bytes = kTokens * (keys ? p.depth : p.columns).size() * size_of(p.b.type);
  const Index step_bytes = tiles[0].kernel.step_bytes;
  for_each_piece(keys ? p.columns : p.live, kTokens, [&](Span tokens) {
    for (Index head = 0; head < b.heads; ++head) {
      Lookahead lookahead(b.tokens[tokens.end] + head * std::max(b.head_stride, head_bytes), count,
                          head_bytes / step_bytes, step_bytes);
      for (Microtile tile : std::span(tiles, count)) {
        tile.offset = head * b.head_stride;
        for (const float*& a : tile.a) a += head * b.group * p.a.stride;
        for (float*& c : tile.c) c += head * b.group * p.c.stride;
        tile.kernel.multiply(p, tile, tokens, lookahead);
      }
    }
  });
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(multiply_in_place);

bool run_in_place(const GemmKernel& /*kernel*/, GemmWorkspace& /*workspace*/, const GemmArgs& args) {
  HWY_DYNAMIC_DISPATCH(multiply_in_place)(args);
  return true;
}

}  // namespace polyrope::kernels
#endif
