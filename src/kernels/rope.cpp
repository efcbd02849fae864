#include "kernels/rope.h"

#include <numbers>

#include "kernels/cpu_features.h"
#include "kernels/row_prefetcher.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/rope.cpp"
#include <hwy/foreach_target.h>

#include "kernels/x86-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// Stores two vectors. For bf16 that takes half the instructions of two store()s, or one if `kNative`.
template <bool kNative, class D, class To>
HWY_INLINE void store_pair(hn::Vec<D> a, hn::Vec<D> b, D d, To* first, To* second) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (std::is_same_v<To, Bf16Bits> && hn::MaxLanes(D()) >= 4) {
    const hn::Repartition<std::uint16_t, D> halves;
    auto both = hn::ConcatOdd(halves, hn::BitCast(halves, round_to_bf16(b, d)),
                              hn::BitCast(halves, round_to_bf16(a, d)));
#ifdef POLYROPE_X86
    if constexpr (kNative && hn::MaxLanes(D()) == kLanes) both = hn::BitCast(halves, native_to_bf16(a, b));
#endif
    const hn::Half<decltype(halves)> half;
    hn::StoreU(hn::LowerHalf(half, both), half, reinterpret_cast<std::uint16_t*>(first));
    hn::StoreU(hn::UpperHalf(half, both), half, reinterpret_cast<std::uint16_t*>(second));
    return;
  }
#endif
  store(a, d, first);
  store(b, d, second);
}

template <class From, class To, bool kNative = false>
void rotate_run(const ConstRows from, const Rows to, const PairRun run, const RotationArgs by,
                const RowFactors factors) {
  const Index apart = run.second - run.first;
  // Leaving out factors of 1 pays only where rounding to bf16 keeps the vector units busy.
  const bool multiplies =
      !std::is_same_v<To, Bf16Bits> || factors.data != nullptr || by.cos_factor != 1 || by.sin_factor != 1;
  for (Index row = 0; row < from.count; ++row) {
    prefetch_ahead_of(from, row);
    const From* in = from.row<From>(row) + run.first;
    To* out = to.row<To>(row) + run.first;
    const float* cos = by.cos + row * by.stride + run.pair;
    const float* sin = by.sin + row * by.stride + run.pair;
    const float factor = factors.data ? factors.data[row * factors.stride] : 1.0F;
    const auto rotate_pairs = [=](auto d, Index i, auto& a, auto& b) HWY_ATTR {
      auto c = load(d, cos + i), s = load(d, sin + i);
      if (multiplies) {
        c = hn::Mul(c, hn::Set(d, by.cos_factor * factor));
        s = hn::Mul(s, hn::Set(d, by.sin_factor * factor));
      }
      const auto rotated = hn::NegMulAdd(b, s, hn::Mul(a, c));
      b = hn::MulAdd(a, s, hn::Mul(b, c));
      a = rotated;
    };
    if (!run.adjacent) {
      for_each_vector(run.count, [=](auto d, Index i) HWY_ATTR {
        auto a = load(d, in + i);
        auto b = load(d, in + apart + i);
        rotate_pairs(d, i, a, b);
        store_pair<kNative>(a, b, d, out + i, out + apart + i);
      });
      continue;
    }
    for_each_vector(run.count, [=](auto d, Index i) HWY_ATTR {
      const Index lanes = hn::Lanes(d);
      HWY_ALIGN float zipped[2 * kLanes];
      for (const Index half : {Index{0}, lanes}) store(load(d, in + 2 * i + half), d, zipped + half);
      hn::Vec<decltype(d)> a;
      hn::Vec<decltype(d)> b;
      hn::LoadInterleaved2(d, zipped, a, b);
      rotate_pairs(d, i, a, b);
      hn::StoreInterleaved2(a, b, d, zipped);
      store_pair<kNative>(load(d, zipped), load(d, zipped + lanes), d, out + 2 * i, out + 2 * i + lanes);
    });
  }
}

void rotate_runs(ConstRows from, Rows to, const RotationArgs& by, RowFactors factors) {
  with_element(from.type, [&]<class From>(From) HWY_ATTR {
    auto rotate_one = to.type == from.type ? rotate_run<From, From> : rotate_run<From, float>;
    if constexpr (kLanes == 16 && std::is_same_v<From, Bf16Bits>) {
      if (to.type == Type::kBf16 && cpu_features().bf16) rotate_one = rotate_run<From, From, true>;
    }
    for (const PairRun& run : by.pair_runs) rotate_one(from, to, run, by, factors);
  });
}

/// The Taylor series of cos x for n = 1, and of sin x / x for n = 2:
/// 1 - x^2/(n(n+1)) (1 - x^2/((n+2)(n+3)) (...)).
template <int kFirst, class D>
HWY_INLINE hn::Vec<D> alternating_series(D d, hn::Vec<D> square) {
  constexpr int kTerms = 8;  // the next is under 1e-12 for |x| <= pi/2
  auto sum = hn::Set(d, 1.0);
  HWY_UNROLL(8)
  for (int n = kFirst + 2 * (kTerms - 1); n >= kFirst; n -= 2) {
    sum = hn::NegMulAdd(hn::Mul(square, hn::Set(d, 1.0 / (n * (n + 1)))), sum, hn::Set(d, 1.0));
  }
  return sum;
}

void cos_sin(const double* angles, Index count, double gain, float* cos, float* sin) {
  for_each_vector<(kLanes + 1) / 2>(count, [=](auto floats, Index i) HWY_ATTR {
    const hn::Rebind<double, decltype(floats)> d;
    const auto turns = hn::Mul(hn::LoadU(d, angles + i), hn::Set(d, std::numbers::inv_pi / 2));
    const auto half = hn::Mul(hn::Sub(turns, hn::Round(turns)), hn::Set(d, std::numbers::pi));
    const auto square = hn::Mul(half, half);
    const auto half_cos = alternating_series<1>(d, square);
    const auto half_sin = hn::Mul(half, alternating_series<2>(d, square));
    const auto twice = hn::Mul(half_sin, hn::Set(d, 2 * gain));
    store(hn::DemoteTo(floats, hn::NegMulAdd(twice, half_sin, hn::Set(d, gain))), floats, cos + i);
    store(hn::DemoteTo(floats, hn::Mul(twice, half_cos)), floats, sin + i);
  });
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(rotate_runs);
HWY_EXPORT(cos_sin);

void rotate(Rows x, const RotationArgs& by) { HWY_DYNAMIC_DISPATCH(rotate_runs)(x, x, by, {}); }

void copy_rotated(ConstRows from, Rows to, const RotationArgs& by, RowFactors factors) {
  if (by.norm) {
    normalize(from, *by.norm, to, factors);
    return rotate(to, by);
  }
  Index rotated = 0;
  for (const PairRun& run : by.pair_runs) rotated += 2 * run.count;
  if (rotated < from.width) convert(from, to, factors);
  HWY_DYNAMIC_DISPATCH(rotate_runs)(from, to, by, factors);
}

void cos_sin(const double* angles, Index count, double gain, float* cos, float* sin) {
  HWY_DYNAMIC_DISPATCH(cos_sin)(angles, count, gain, cos, sin);
}

}  // namespace polyrope::kernels
#endif
