// Products with keys and values that are not packed. For the few rows of decode, reading them where they lie
// costs less than packing them would.
#include <hwy/cache_control.h>

#include <algorithm>

#include "kernels/gemm/drivers.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gemm/in_place.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.h"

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

/// Some rows of a and c, against a few tokens of one head.
struct Microtile {
  static constexpr int kMostRows = 4;

  const float* a[kMostRows];
  float* c[kMostRows];
  /// Of the head within a token, in bytes.
  Index offset;
  /// The microtiles of one head share the prefetching of its later tokens, so that memory is never idle. This
  /// one's are counted in 256ths of a token.
  Index first_fetched;
  Index fetch_step;

  const std::byte* fetched(const std::byte* const* tokens, Index index) const {
    return tokens[UnpackedRows::kAhead + ((first_fetched + index * fetch_step) >> 8)] + offset;
  }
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

/// The dots of each row with the keys `key` and `key` + 2.
template <class T, int kRows>
HWY_INLINE void dot_two_keys(const Microtile& tile, const std::byte* const* keys, Index key, Index depth,
                             PairOfSums (&dots)[kRows]) {
  const std::byte *first = keys[key] + tile.offset, *second = keys[key + 2] + tile.offset;
  const std::byte *first_ahead = tile.fetched(keys, key), *second_ahead = tile.fetched(keys, key + 2);
  Vector sums[2 * kRows];
  HWY_UNROLL(8)
  for (Vector& sum : sums) sum = hn::Zero(Floats());
  HWY_UNROLL(1)
  for (Index channel = 0; channel < depth; channel += kLanes) {
    hwy::Prefetch(first_ahead + channel * sizeof(T));
    hwy::Prefetch(second_ahead + channel * sizeof(T));
    const Vector x = widen_at<T>(first, channel), y = widen_at<T>(second, channel);
    HWY_UNROLL(4)
    for (int r = 0; r < kRows; ++r) {
      const Vector query = load(Floats(), tile.a[r] + channel);
      sums[2 * r] = hn::MulAdd(query, x, sums[2 * r]);
      sums[2 * r + 1] = hn::MulAdd(query, y, sums[2 * r + 1]);
    }
  }
  HWY_UNROLL(4)
  for (int r = 0; r < kRows; ++r) dots[r] = fold(sums[2 * r], sums[2 * r + 1]);
}

template <class T, int kRows>
void dot_keys(const GemmArgs& p, const Microtile& tile, Span keys) {
  const std::byte* const* tokens = p.b_rows.tokens + keys.begin;
  HWY_UNROLL(1)
  for (Index key = 0; key < keys.size(); key += 4) {
    PairOfSums dots[2][kRows];
    HWY_UNROLL(1)
    for (int odd = 0; odd < 2; ++odd) dot_two_keys<T>(tile, tokens, key + odd, p.depth.size(), dots[odd]);
    HWY_UNROLL(4)
    for (int r = 0; r < kRows; ++r)
      store_sums(dots[0][r], dots[1][r], tile.c[r] + (keys.begin + key - p.columns.begin));
  }
}

/// Covers as many channels from `channel` on as it can with whole strips of kVectors, and returns their end.
template <class T, int kRows, int kVectors>
HWY_INLINE Index add_strips(const GemmArgs& p, const Microtile& tile, Span values, Index channel) {
  const std::byte* const* tokens = p.b_rows.tokens + values.begin;
  const float* weights[kRows];
  HWY_UNROLL(4)
  for (int r = 0; r < kRows; ++r) weights[r] = tile.a[r] + (values.begin - p.depth.begin);
  HWY_UNROLL(1)
  for (; channel + kVectors * kLanes <= p.columns.end; channel += kVectors * kLanes) {
    Vector sums[kRows * kVectors];
    HWY_UNROLL(16)
    for (int i = 0; i < kRows * kVectors; ++i)
      sums[i] = load(Floats(), tile.c[i / kVectors] + channel + i % kVectors * kLanes);
    HWY_UNROLL(1)
    for (Index token = 0; token < values.size(); ++token) {
      const std::byte *row = tokens[token] + tile.offset, *ahead = tile.fetched(tokens, token);
      Vector lanes[kVectors];
      HWY_UNROLL(4)
      for (int v = 0; v < kVectors; ++v) {
        if (v * kLanes * sizeof(T) % kCacheLine == 0)
          hwy::Prefetch(ahead + (channel + v * kLanes) * sizeof(T));
        lanes[v] = widen_at<T>(row, channel + v * kLanes);
      }
      HWY_UNROLL(16)
      for (int i = 0; i < kRows * kVectors; ++i)
        sums[i] = hn::MulAdd(hn::Set(Floats(), weights[i / kVectors][token]), lanes[i % kVectors], sums[i]);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kRows * kVectors; ++i)
      store(sums[i], Floats(), tile.c[i / kVectors] + channel + i % kVectors * kLanes);
  }
  return channel;
}

template <class T, int kRows>
void add_values(const GemmArgs& p, const Microtile& tile, Span values) {
  constexpr int kVectors = kRows <= 2 || kLanes != 8 ? 4 : 2;
  add_strips<T, kRows, 1>(p, tile, values, add_strips<T, kRows, kVectors>(p, tile, values, 0));
}

using MicrotileKernel = void (*)(const GemmArgs&, const Microtile&, Span tokens);

MicrotileKernel kernel_for(const GemmArgs& p, Index rows) {
  MicrotileKernel kernel = nullptr;
  with_element(p.b.type, [&]<class T>(T) HWY_ATTR {
    // Three rows run as four, which saves a kernel.
    constexpr MicrotileKernel kOfKeys[] = {dot_keys<T, 1>, dot_keys<T, 2>, dot_keys<T, 4>, dot_keys<T, 4>};
    constexpr MicrotileKernel kOfValues[] = {add_values<T, 1>, add_values<T, 2>, add_values<T, 4>,
                                             add_values<T, 4>};
    kernel = (p.role == Role::kKeys ? kOfKeys : kOfValues)[rows - 1];
  });
  return kernel;
}

/// Goes through all heads of a few tokens before the next few, so that memory is read nearly in order.
void multiply_in_place(const GemmArgs& p) {
  constexpr Index kTokens = 8;
  const UnpackedRows& b = p.b_rows;
  const Index rows = p.a.count / b.heads, count = divide_up(rows, Microtile::kMostRows);
  Microtile tiles[UnpackedRows::kMostRows / Microtile::kMostRows];
  MicrotileKernel kernels[std::size(tiles)];
  for (Index index = 0; index < count; ++index) {
    const Span own = piece({0, rows}, Microtile::kMostRows, index);
    tiles[index] = {.offset = 0, .first_fetched = index * kTokens * 256 / count, .fetch_step = 256 / count};
    for (Index r = 0; r < Microtile::kMostRows; ++r) {
      // A spare row repeats the last, and writes the same results to the same place.
      const Index row = std::min(own.begin + r, own.end - 1),
                  place = row / b.group * b.group * b.heads + row % b.group;
      tiles[index].a[r] = p.a.row<float>(place);
      tiles[index].c[r] = p.c.row<float>(place);
    }
    kernels[index] = kernel_for(p, own.size());
  }

  if (p.role == Role::kValues && !p.accumulate) std::fill_n(p.c.row<float>(0), p.c.count * p.c.stride, 0.0F);
  for_each_piece(p.role == Role::kKeys ? p.columns : p.live, kTokens, [&](Span tokens) {
    for (Index head = 0; head < b.heads; ++head) {
      for (Index index = 0; index < count; ++index) {
        Microtile tile = tiles[index];
        tile.offset = head * b.head_stride;
        for (const float*& a : tile.a) a += head * b.group * p.a.stride;
        for (float*& c : tile.c) c += head * b.group * p.c.stride;
        if (tokens.size() < kTokens) tile.first_fetched = 0;
        kernels[index](p, tile, tokens);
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
