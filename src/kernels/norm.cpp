#include "kernels/norm.h"

#include <utility>

#include "base/arithmetic.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/norm.cpp"
#include <hwy/foreach_target.h>

#include "kernels/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// In lane `row`, the mean of term(tag, row, i) over i in [0, width).
template <class Term>
HWY_INLINE Vector means_of(Index rows, Index width, const Term& term) {
  const Floats d;
  RowVectors lanes;
  HWY_ALIGN float rests[kLanes] = {};
  for (Index row = 0; row < rows; ++row) {
    Vector even = hn::Zero(d), odd = hn::Zero(d);
    Index i = 0;
    for (; i + 2 * kLanes <= width; i += 2 * kLanes) {
      even = hn::Add(even, term(d, row, i));
      odd = hn::Add(odd, term(d, row, i + kLanes));
    }
    lanes[row] = hn::Add(even, odd);
    for (; i < width; ++i) rests[row] += hn::GetLane(term(hn::CappedTag<float, 1>(), row, i));
  }
  return hn::Div(hn::Add(lanes.sums(rows), load(d, rests)), hn::Set(d, static_cast<float>(width)));
}

/// The reciprocal square roots of several rows are taken together, since each has a long latency.
template <class From, bool kCentred>
void normalize_as(const ConstRows x, const NormArgs norm, const Rows out, RowFactors factors) {
  const float *weight = norm.weight.data(), *bias = norm.bias.data();
  for_each_piece({0, x.count}, kLanes, [&](Span batch) HWY_ATTR {
    HWY_ALIGN float means[kLanes] = {}, scales[kLanes];
    const auto centred = [&](auto d, Index index, Index i) HWY_ATTR {
      const auto value = load(d, x.row<From>(batch.begin + index) + i);
      return kCentred ? hn::Sub(value, hn::Set(d, means[index])) : value;
    };
    if constexpr (kCentred) store(means_of(batch.size(), x.width, centred), Floats(), means);
    const Vector variances = means_of(batch.size(), x.width, [&](auto d, Index index, Index i) HWY_ATTR {
      return hn::Mul(centred(d, index, i), centred(d, index, i));
    });
    const Vector deviations = hn::Sqrt(hn::Add(variances, hn::Set(Floats(), norm.epsilon)));
    store(hn::Div(hn::Set(Floats(), 1.0F), deviations), Floats(), scales);

    for (Index index = 0, row = batch.begin; row < batch.end; ++index, ++row) {
      const float factor = factors.data ? factors.data[row * factors.stride] : 1.0F;
      const float scale = scales[index] * factor;
      float* to = out.row<float>(row);
      for_each_vector(x.width, [=](auto d, Index i) HWY_ATTR {
        const auto scaled = hn::Mul(hn::Mul(centred(d, index, i), hn::Set(d, scale)), load(d, weight + i));
        store(kCentred ? hn::MulAdd(load(d, bias + i), hn::Set(d, factor), scaled) : scaled, d, to + i);
      });
    }
  });
}

void normalize(ConstRows x, const NormArgs& norm, Rows out, RowFactors factors) {
  if (norm.bias.empty()) {
    return with_element(x.type,
                        [&]<class From>(From) HWY_ATTR { normalize_as<From, false>(x, norm, out, factors); });
  }
  if (x.type != Type::kF32) kernels::convert(std::exchange(x, out), out);
  normalize_as<float, true>(x, norm, out, factors);
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(normalize);

void normalize(ConstRows x, const NormArgs& norm, Rows out, RowFactors factors) {
  HWY_DYNAMIC_DISPATCH(normalize)(x, norm, out, factors);
}

}  // namespace polyrope::kernels
#endif
