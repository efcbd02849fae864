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

inline constexpr int kKeysAtOnce = 4;

#if HWY_TARGET != HWY_SCALAR
/// Stores the sum of a vector's 128-bit blocks.
template <class D>
HWY_INLINE void store_sum_of_blocks(hn::Vec<D> x, D d, float* to) {
  if constexpr (hn::MaxLanes(D()) == kKeysAtOnce) {
    store(x, d, to);
  } else {
    const hn::Half<D> half;
    store_sum_of_blocks(hn::Add(hn::LowerHalf(half, x), hn::UpperHalf(half, x)), half, to);
  }
}
#endif

/// Stores the sum of each vector's lanes. Most of the shuffles stay within 128 bits, where they are cheap.
HWY_INLINE void store_sums(const Vector (&x)[kKeysAtOnce], float* to) {
#if HWY_TARGET == HWY_SCALAR
  for (int key = 0; key < kKeysAtOnce; ++key) to[key] = hn::GetLane(x[key]);
#else
  const auto fold = [](Vector a, Vector b) HWY_ATTR {
    return hn::Add(hn::InterleaveLower(Floats(), a, b), hn::InterleaveUpper(Floats(), a, b));
  };
  store_sum_of_blocks(fold(fold(x[0], x[2]), fold(x[1], x[3])), Floats(), to);
#endif
}

/// Calls `visit.operator()<rows>(first_row)` for even shares of `count` rows, of at most kMost each.
template <int kMost, class Visit>
HWY_INLINE void for_each_share(Index count, const Visit& visit) {
  for (Index row = 0, shares = divide_up(count, kMost); shares > 0; --shares) {
    const Index rows = divide_up(count - row, shares);
    [&]<int... kLess>(std::integer_sequence<int, kLess...>) HWY_ATTR {
      ((rows == kLess + 1 ? visit.template operator()<kLess + 1>(row) : void()), ...);
    }(std::make_integer_sequence<int, kMost>());
    row += rows;
  }
}

/// Prefetches the rows that a product reads kRowsAhead later.
HWY_INLINE void fetch_ahead(const std::byte* const* rows, Index count, Span bytes) {
  for (Index row = kRowsAhead; row < kRowsAhead + count; ++row) {
    for (Index byte = bytes.begin; byte < bytes.end; byte += kCacheLine) hwy::Prefetch(rows[row] + byte);
  }
}

template <class T, int kRows>
HWY_INLINE void dot_keys(const GemmArgs& p, Index first_row, Span keys) {
  const Index depth = p.depth.size(), a_stride = p.a.stride, c_stride = p.c.stride;
  const float* a = p.a.row<float>(first_row);
  float* c = p.c.row<float>(first_row) - p.columns.begin;
  for (Index key = keys.begin; key < keys.end; key += kKeysAtOnce) {
    const std::byte* const* rows = p.b_rows + key;
    if (first_row == 0) fetch_ahead(rows, kKeysAtOnce, {0, depth * Index{sizeof(T)}});
    Vector sums[kRows][kKeysAtOnce];
    HWY_UNROLL(16)
    for (int i = 0; i < kRows * kKeysAtOnce; ++i) sums[i / kKeysAtOnce][i % kKeysAtOnce] = hn::Zero(Floats());
    for (Index channel = 0; channel < depth; channel += kLanes) {
      HWY_UNROLL(4)
      for (int k = 0; k < kKeysAtOnce; ++k) {
        const Vector lanes = widen_at<T>(rows[k], channel);
        HWY_UNROLL(4)
        for (int r = 0; r < kRows; ++r)
          sums[r][k] = hn::MulAdd(load(Floats(), a + r * a_stride + channel), lanes, sums[r][k]);
      }
    }
    HWY_UNROLL(4)
    for (int r = 0; r < kRows; ++r) store_sums(sums[r], c + r * c_stride + key);
  }
}

template <class T, int kRows, int kVectors>
HWY_INLINE void add_values(const GemmArgs& p, Index first_row, Span tokens, Index channel) {
  const Index a_stride = p.a.stride, c_stride = p.c.stride;
  const float* a = p.a.row<float>(first_row) - p.depth.begin;
  float* c = p.c.row<float>(first_row) + channel;
  const std::byte* const* rows = p.b_rows;
  const auto place = [=](int i) { return c + i / kVectors * c_stride + i % kVectors * kLanes; };
  Vector sums[kRows * kVectors];
  HWY_UNROLL(16)
  for (int i = 0; i < kRows * kVectors; ++i) sums[i] = load(Floats(), place(i));
  for (Index token = tokens.begin; token < tokens.end; ++token) {
    if (first_row == 0)
      fetch_ahead(rows + token, 1,
                  moved({0, kVectors * kLanes * Index{sizeof(T)}}, channel * Index{sizeof(T)}));
    Vector lanes[kVectors];
    HWY_UNROLL(4)
    for (int v = 0; v < kVectors; ++v) lanes[v] = widen_at<T>(rows[token], channel + v * kLanes);
    HWY_UNROLL(16)
    for (int i = 0; i < kRows * kVectors; ++i) {
      const Vector weight = hn::Set(Floats(), a[i / kVectors * a_stride + token]);
      sums[i] = hn::MulAdd(weight, lanes[i % kVectors], sums[i]);
    }
  }
  HWY_UNROLL(16)
  for (int i = 0; i < kRows * kVectors; ++i) store(sums[i], Floats(), place(i));
}

/// Both products use up kRowsAhead tokens at a time, while those are in the first-level cache.
template <class T>
HWY_FLATTEN void multiply_keys(const GemmArgs& p) {
  for_each_piece(p.columns, kRowsAhead, [&](Span keys) HWY_ATTR {
    for_each_share<kLanes == 8 ? 3 : 4>(
        p.a.count, [&]<int kRows>(Index row) HWY_ATTR { dot_keys<T, kRows>(p, row, keys); });
  });
}

template <class T>
HWY_FLATTEN void multiply_values(const GemmArgs& p) {
  const Index width = p.columns.size();
  for (Index row = 0; row < p.a.count && !p.accumulate; ++row) std::fill_n(p.c.row<float>(row), width, 0.0F);
  for_each_piece(p.live, kRowsAhead, [&](Span tokens) HWY_ATTR {
    for_each_share<4>(p.a.count, [&]<int kRows>(Index row) HWY_ATTR {
      constexpr int kVectors = kRows <= 2 || kLanes != 8 ? 4 : 2;
      Index channel = 0;
      for (; channel + kVectors * kLanes <= width; channel += kVectors * kLanes)
        add_values<T, kRows, kVectors>(p, row, tokens, channel);
      for (; channel < width; channel += kLanes) add_values<T, kRows, 1>(p, row, tokens, channel);
    });
  });
}

void multiply_in_place(const GemmArgs& args) {
  with_element(args.b.type, [&]<class T>(T) HWY_ATTR {
    args.role == Role::kKeys ? multiply_keys<T>(args) : multiply_values<T>(args);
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
