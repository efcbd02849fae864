#include "kernels/scores.h"

#include <algorithm>
#include <array>
#include <limits>
#include <numbers>

#include "base/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/scores.cpp"
#include <hwy/foreach_target.h>

#include "kernels/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// cap tanh(score / cap). Caps are chosen so that few scores pass half of one, and a polynomial serves the
/// others. A lane's result does not depend on its neighbours.
HWY_INLINE Vector capped(Vector score, Vector cap, Vector inverse_cap) {
  // A minimax fit of (tanh(x) / x - 1) / x^2 in x^2 for |x| <= 1/2, highest power first.
  constexpr std::array kFit = {0.0172569843F, -0.0530529478F, 0.133259873F, -0.333331484F};
  const Floats d;
  const Vector one = hn::Set(d, 1.0F);
  const Vector x = hn::Mul(score, inverse_cap), square = hn::Mul(x, x);
  Vector ratio = hn::Set(d, kFit[0]);
  HWY_UNROLL(4)
  for (size_t i = 1; i < kFit.size(); ++i) ratio = hn::MulAdd(ratio, square, hn::Set(d, kFit[i]));
  const Vector small = hn::Mul(score, hn::MulAdd(ratio, square, one));
  const auto is_large = hn::Gt(square, hn::Set(d, 0.25F));
  if (HWY_LIKELY(hn::AllFalse(d, is_large))) return small;
  const Vector decay = exp2<kFineFit>(hn::Mul(hn::Abs(x), hn::Set(d, -2 * std::numbers::log2e_v<float>)));
  const Vector large = hn::Div(hn::NegMulAdd(decay, cap, cap), hn::Add(one, decay));
  return hn::IfThenElse(is_large, hn::CopySignToAbs(large, score), small);
}

template <bool kCapped, bool kBiased>
void adjust_scores_by(const Rows products, const ScoreScaling scaling, float cap, const float* bias) {
  const Floats d;
  const Vector caps = hn::Set(d, cap), inverses = hn::Set(d, kCapped ? 1 / cap : 0);
  for (Index row = 0; row < products.count; ++row) {
    const Vector scale = hn::Set(d, scaling.scales ? scaling.scales[row] : 1.0F);
    const Vector offset = hn::Set(d, scaling.offsets ? scaling.offsets[row] : 0.0F);
    float* product = products.row<float>(row);
    HWY_UNROLL(2)
    for (Index key = 0; key < products.width; key += kLanes) {
      Vector score = hn::MulAdd(load(d, product + key), scale, offset);
      if constexpr (kCapped) score = capped(score, caps, inverses);
      if constexpr (kBiased) score = hn::Add(score, load(d, bias + key));
      store(score, d, product + key);
    }
  }
}

void adjust_scores(Rows products, ScoreScaling scaling, float cap, const float* bias) {
  if (cap > 0)
    return (bias ? adjust_scores_by<true, true> : adjust_scores_by<true, false>)(products, scaling, cap,
                                                                                 bias);
  if (bias) return adjust_scores_by<false, true>(products, scaling, cap, bias);
  kernels::scale_scores(products, scaling);
}

/// Covers `kAxes` axes, with the query's coordinates in registers. Distances are taken in double, so a key at
/// the very end of the reach is decided exactly.
template <int kAxes>
void hide_distant_along(const Rows scores, Index group, const AxisReach* shared_axes) {
  std::array<AxisReach, kAxes> axes;
  std::copy_n(shared_axes, kAxes, axes.begin());
  for (Index query = 0; query * group < scores.count; ++query) {
    std::array<double, kAxes> at;
    for (int axis = 0; axis < kAxes; ++axis) at[axis] = axes[axis].queries[query];
    float* first_row = scores.row<float>(query * group);
    for_each_vector<(kLanes + 1) / 2>(scores.width, [=](auto floats, Index key) HWY_ATTR {
      const hn::Rebind<double, decltype(floats)> d;
      const auto excess_on = [&](int axis) HWY_ATTR {
        const auto distance = hn::Abs(hn::Sub(hn::LoadU(d, axes[axis].keys + key), hn::Set(d, at[axis])));
        return hn::Sub(distance, hn::Set(d, axes[axis].reach));
      };
      auto excess = excess_on(0);
      for (int axis = 1; axis < kAxes; ++axis) excess = hn::Max(excess, excess_on(axis));
      const auto distant = hn::Gt(hn::DemoteTo(floats, excess), hn::Zero(floats));
      const auto unseen = hn::Set(floats, -std::numeric_limits<float>::infinity());
      float* score = first_row + key;
      for (Index member = 0; member < group; ++member, score += scores.stride)
        store(hn::IfThenElse(distant, unseen, load(floats, score)), floats, score);
    });
  }
}

void hide_distant(Rows scores, Index group, std::span<const AxisReach> axes) {
  constexpr std::array kByAxes = {hide_distant_along<1>, hide_distant_along<2>, hide_distant_along<3>};
  for_each_piece({0, std::ssize(axes)}, kByAxes.size(),
                 [&](Span some) { kByAxes[some.size() - 1](scores, group, &axes[some.begin]); });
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

HWY_EXPORT(adjust_scores);
HWY_EXPORT(hide_distant);
HWY_EXPORT(subtract_distances);

void adjust_scores(Rows products, ScoreScaling scaling, float cap, const float* bias) {
  HWY_DYNAMIC_DISPATCH(adjust_scores)(products, scaling, cap, bias);
}

void hide_distant(Rows scores, Index group, std::span<const AxisReach> axes) {
  HWY_DYNAMIC_DISPATCH(hide_distant)(scores, group, axes);
}

void subtract_distances(Rows scores, std::span<const float> slopes, ConstRows queries, ConstRows keys) {
  HWY_DYNAMIC_DISPATCH(subtract_distances)(scores, slopes, queries, keys);
}

}  // namespace polyrope::kernels
#endif
