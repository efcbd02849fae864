#include "kernels/turn.h"

#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/turn.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

template <class T>
void turn_strand(Rows x, const Strand strand, const Turn by) {
  for (Index row = 0; row < x.count; ++row) {
    T* first = static_cast<T*>(x.data) + row * x.stride + strand.first;
    T* second = first + (strand.second - strand.first);
    const float* cos = by.cos + row * by.stride + strand.pair;
    const float* sin = by.sin + row * by.stride + strand.pair;
    const auto turn_pairs = [=](auto d, Index i, auto& a, auto& b) HWY_ATTR {
      const auto c = hn::Mul(load(d, cos + i), hn::Set(d, by.cos_factor));
      const auto s = hn::Mul(load(d, sin + i), hn::Set(d, by.sin_factor));
      const auto turned = hn::NegMulAdd(b, s, hn::Mul(a, c));
      b = hn::MulAdd(a, s, hn::Mul(b, c));
      a = turned;
    };
    if (!strand.adjacent) {
      for_each_vector(strand.count, [=](auto d, Index i) HWY_ATTR {
        auto a = load(d, first + i);
        auto b = load(d, second + i);
        turn_pairs(d, i, a, b);
        store(a, d, first + i);
        store(b, d, second + i);
      });
      continue;
    }
    for_each_vector(strand.count, [=](auto d, Index i) HWY_ATTR {
      const Index lanes = hn::Lanes(d);
      HWY_ALIGN float zipped[2 * kLanes];
      for (const Index half : {Index{0}, lanes}) store(load(d, first + 2 * i + half), d, zipped + half);
      hn::Vec<decltype(d)> a;
      hn::Vec<decltype(d)> b;
      hn::LoadInterleaved2(d, zipped, a, b);
      turn_pairs(d, i, a, b);
      hn::StoreInterleaved2(a, b, d, zipped);
      for (const Index half : {Index{0}, lanes}) store(load(d, zipped + half), d, first + 2 * i + half);
    });
  }
}

void turn(Rows x, const Turn& by) {
  with_element(x.type, [&]<class T>(T) HWY_ATTR {
    for (const Strand& strand : by.strands) turn_strand<T>(x, strand, by);
  });
}

/// 1 - x^2/(n(n+1)) (1 - x^2/((n+2)(n+3)) (...)): the Taylor series of cos x for n = 1, of sin x / x for n
/// = 2.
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

HWY_EXPORT(turn);
HWY_EXPORT(cos_sin);

void turn(Rows x, const Turn& by) { HWY_DYNAMIC_DISPATCH(turn)(x, by); }

void cos_sin(const double* angles, Index count, double gain, float* cos, float* sin) {
  HWY_DYNAMIC_DISPATCH(cos_sin)(angles, count, gain, cos, sin);
}

}  // namespace polyrope::kernels
#endif
