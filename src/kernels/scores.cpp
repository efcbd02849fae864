#include "kernels/scores.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/scores.cpp"
#include <hwy/foreach_target.h>

#include "kernels/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// The counterpart of at_least().
HWY_INLINE Vector at_most(Vector ceiling, Vector x) {
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2) return hn::Min(ceiling, x);
  return hn::IfThenElse(hn::Gt(x, ceiling), ceiling, x);
}

/// Minimax fits of tanh(x) / x as a ratio of polynomials in x^2, highest power first. Past the limit, tanh is
/// 1 to within the fit's error.
struct FineTanh {
  static constexpr std::array kNumerator = {1.1475141e-05F, 0.00295581027F, 0.129303572F, 1.0F};
  static constexpr std::array kDenominator = {2.4732413e-07F, 0.000239315286F, 0.0238357959F, 0.462636114F,
                                              1.0F};
  static constexpr float kLimit = 8;
};
struct CoarseTanh {
  static constexpr std::array kNumerator = {0.000696964488F, 0.103317708F, 1.0F};
  static constexpr std::array kDenominator = {0.0130874762F, 0.436469601F, 1.0F};
  static constexpr float kLimit = 4.8F;
};

/// factor x tanh(x)
template <class Fit>
HWY_INLINE Vector scaled_tanh(Vector x, float factor) {
  const Floats d;
  x = at_most(hn::Set(d, Fit::kLimit), at_least(hn::Set(d, -Fit::kLimit), x));
  const Vector square = hn::Mul(x, x);
  const auto polynomial = [&](const auto& terms, float times) HWY_ATTR {
    Vector sum = hn::Set(d, terms[0] * times);
    HWY_UNROLL(4)
    for (size_t i = 1; i < terms.size(); ++i) sum = hn::MulAdd(sum, square, hn::Set(d, terms[i] * times));
    return sum;
  };
  return hn::Div(hn::Mul(x, polynomial(Fit::kNumerator, factor)), polynomial(Fit::kDenominator, 1));
}

/// A `Fit` of void leaves the cap out.
template <class Fit>
void adjust_scores_by(const Rows products, const ScoreScaling scaling, const ScoreAdjustment by) {
  const Floats d;
  const float unit = std::is_void_v<Fit> ? 1 : 1 / by.cap;
  for (Index row = 0; row < products.count; ++row) {
    const Vector scale = hn::Set(d, scaling.scales ? unit * scaling.scales[row] : unit);
    const Vector offset = hn::Set(d, scaling.offsets ? unit * scaling.offsets[row] : 0);
    float* product = products.row<float>(row);
    for (Index key = 0; key < products.width; key += kLanes) {
      Vector score = hn::MulAdd(load(d, product + key), scale, offset);
      if constexpr (!std::is_void_v<Fit>) score = scaled_tanh<Fit>(score, by.cap);
      store(by.bias ? hn::Add(score, load(d, by.bias + key)) : score, d, product + key);
    }
  }
}

void adjust_scores(Rows products, ScoreScaling scaling, const ScoreAdjustment& by) {
  if (by.cap > 0)
    return (by.coarse ? adjust_scores_by<CoarseTanh> : adjust_scores_by<FineTanh>)(products, scaling, by);
  by.bias ? adjust_scores_by<void>(products, scaling, by) : kernels::scale_scores(products, scaling);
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

void adjust_scores(Rows products, ScoreScaling scaling, const ScoreAdjustment& by) {
  HWY_DYNAMIC_DISPATCH(adjust_scores)(products, scaling, by);
}

void hide_distant(Rows scores, Index group, std::span<const AxisReach> axes) {
  HWY_DYNAMIC_DISPATCH(hide_distant)(scores, group, axes);
}

void subtract_distances(Rows scores, std::span<const float> slopes, ConstRows queries, ConstRows keys) {
  HWY_DYNAMIC_DISPATCH(subtract_distances)(scores, slopes, queries, keys);
}

}  // namespace polyrope::kernels
#endif
