#include "kernels/scores.h"

#include <algorithm>
#include <array>

#include "base/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/scores.cpp"
#include <hwy/foreach_target.h>

// This comes after foreach_target.h, as it is included once for each target.
#include <hwy/contrib/math/math-inl.h>

#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

void soft_cap(const Rows scores, float cap) {
  for (Index row = 0; row < scores.count; ++row) {
    float* score = scores.row<float>(row);
    for_each_vector(scores.width, [=](auto d, Index key) HWY_ATTR {
      const auto x = load(d, score + key);
      const auto capped = hn::Mul(hn::Tanh(d, hn::Mul(x, hn::Set(d, 1 / cap))), hn::Set(d, cap));
      store(hn::IfThenElse(hn::IsNaN(x), x, capped), d, score + key);
    });
  }
}

/// Covers `kAxes` axes from `axis` on, with their coordinates in registers.
template <int kAxes>
void subtract_along(const Rows scores, std::span<const float> slopes, ConstRows queries, const ConstRows keys,
                    Index axis) {
  const auto* positions = static_cast<const float*>(keys.at(axis));
  auto* score = static_cast<float*>(scores.data);
  for (Index token = 0; token < queries.count; ++token) {
    std::array<float, kAxes> query;
    std::copy_n(static_cast<const float*>(queries.at(token, axis)), kAxes, query.begin());
    for (const float slope : slopes) {
      for_each_vector(scores.width, [=](auto d, Index key) HWY_ATTR {
        auto distance = hn::AbsDiff(load(d, positions + key), hn::Set(d, query[0]));
        for (int next = 1; next < kAxes; ++next) {
          distance = hn::Add(
              distance, hn::AbsDiff(load(d, positions + next * keys.stride + key), hn::Set(d, query[next])));
        }
        store(hn::NegMulAdd(distance, hn::Set(d, slope), load(d, score + key)), d, score + key);
      });
      score += scores.stride;
    }
  }
}

void subtract_distances(Rows scores, std::span<const float> slopes, ConstRows queries, ConstRows keys) {
  constexpr std::array kByAxes = {subtract_along<1>, subtract_along<2>, subtract_along<3>};
  for_each_piece({0, keys.count}, kByAxes.size(),
                 [&](Span axes) { kByAxes[axes.size() - 1](scores, slopes, queries, keys, axes.begin); });
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(soft_cap);
HWY_EXPORT(subtract_distances);

void soft_cap(Rows scores, float cap) { HWY_DYNAMIC_DISPATCH(soft_cap)(scores, cap); }

void subtract_distances(Rows scores, std::span<const float> slopes, ConstRows queries, ConstRows keys) {
  HWY_DYNAMIC_DISPATCH(subtract_distances)(scores, slopes, queries, keys);
}

}  // namespace polyrope::kernels
#endif
