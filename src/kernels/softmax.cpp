#include "kernels/softmax.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cmath>

#include "kernels/cpu_features.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/softmax.cpp"
#include <hwy/foreach_target.h>

#include "kernels/exp-inl.h"
#include "kernels/x86-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

/// Weights may reach 2^8 before the reference follows, so that rescaling is rare.
constexpr float kHeadroom = 8;

HWY_INLINE Vector largest_by_lane(const float* scores, Index count) {
  const Floats d;
  Vector even = load(d, scores);
  Vector odd = load(d, scores + count - kLanes);
  HWY_UNROLL(4)
  for (Index i = kLanes; i + 2 * kLanes <= count; i += 2 * kLanes) {
    even = hn::Max(even, load(d, scores + i));
    odd = hn::Max(odd, load(d, scores + i + kLanes));
  }
  return hn::Max(even, odd);
}

HWY_INLINE void raise_reference(const OnlineSoftmax& softmax, Index row, float reference) {
  if (softmax.sums[row] != 0) {
    const Floats d;
    const Vector factor = exp2<kFineFit>(hn::Set(d, softmax.references[row] - reference));
    auto* weighted = static_cast<float*>(softmax.weighted.at(row));
    for (Index i = 0; i < softmax.weighted.width; i += kLanes) {
      store(hn::Mul(load(d, weighted + i), factor), d, weighted + i);
    }
    softmax.sums[row] *= hn::GetLane(factor);
  }
  softmax.references[row] = reference;
}

void scale_scores(const Rows products, ScoreScaling scaling) {
  if (!scaling.scales && !scaling.offsets) return;
  for (Index row = 0; row < products.count; ++row) {
    const float scale = scaling.scales ? scaling.scales[row] : 1.0F;
    const float offset = scaling.offsets ? scaling.offsets[row] : 0.0F;
    float* product = products.row<float>(row);
    for_each_vector(products.width, [=](auto d, Index i) HWY_ATTR {
      store(hn::MulAdd(load(d, product + i), hn::Set(d, scale), hn::Set(d, offset)), d, product + i);
    });
  }
}

/// bf16 weights, on a CPU that has instructions to round and add them.
enum class NativeBf16Bits : std::uint16_t {};

/// Stores two vectors of weights, and returns `sum` plus what was stored. With the rounded weights in both
/// the numerator and the denominator, a row with one large weight gives that key's value exactly.
HWY_INLINE Vector store_and_add(Vector first, Vector second, Bf16Bits* weights, Vector sum) {
  const Floats d;
  store(first, d, weights);
  store(second, d, weights + kLanes);
  return hn::Add(sum, hn::Add(load(d, weights), load(d, weights + kLanes)));
}

#ifdef POLYROPE_X86
HWY_INLINE Vector store_and_add(Vector first, Vector second, NativeBf16Bits* weights, Vector sum) {
  const IntegerVector both = native_to_bf16(first, second);
  hn::StoreU(both, Integers(), reinterpret_cast<std::int32_t*>(weights));
  return native_add_bf16(both, sum);
}
#endif

/// Writes a row's weights, 2^(product x scale + shift), and returns their sum by lane. Meanwhile it
/// prefetches a `later` row.
template <const auto& kFit, class Weight>
HWY_INLINE Vector weigh(const float* products, const float* later, Index count, Vector scale, Vector shift,
                        Weight* weights) {
  const Floats d;
  const auto weight_at = [&](Index i) HWY_ATTR {
    hwy::Prefetch(later + i);
    return exp2<kFit>(hn::MulAdd(load(d, products + i), scale, shift));
  };
  Vector sum = hn::Zero(d);
  if constexpr (std::is_same_v<Weight, float>) {
    HWY_UNROLL(4)
    for (Index i = 0; i < count; i += kLanes) {
      const Vector weight = weight_at(i);
      store(weight, d, weights + i);
      sum = hn::Add(sum, weight);
    }
  } else {
    for (Index i = 0; i < count; i += 2 * kLanes) {
      sum = store_and_add(weight_at(i), weight_at(i + kLanes), weights + i, sum);
    }
  }
  return sum;
}

template <class Weight, const auto& kFit>
void update_softmax_as(const Rows products, const ScoreScaling scaling, const Rows weights,
                       const OnlineSoftmax& softmax) {
  // Past this, rounding the reference alone could move a weight by a factor of two.
  constexpr float kHugeScore = 0x1p24F;
  const Floats d;
  for (Index first = 0; first < products.count; first += kLanes) {
    const Index count = std::min(kLanes, products.count - first);
    RowVectors lanes;
    HWY_ALIGN float reduced[kLanes], scales[kLanes], offsets[kLanes];
    for (Index i = 0; i < count; ++i)
      lanes[i] = largest_by_lane(products.row<float>(first + i), products.width);
    store(scaling.scales ? load(d, scaling.scales + first) : hn::Set(d, 1.0F), d, scales);
    store(scaling.offsets ? load(d, scaling.offsets + first) : hn::Zero(d), d, offsets);
    store(hn::MulAdd(lanes.maxima(count), load(d, scales), load(d, offsets)), d, reduced);

    for (Index i = 0, row = first; i < count; ++i, ++row) {
      if (reduced[i] > softmax.references[row] + kHeadroom) raise_reference(softmax, row, reduced[i]);
      const float reference = softmax.references[row];
      if (HWY_UNLIKELY(std::abs(reference) + std::abs(offsets[i]) > kHugeScore)) {
        HWY_NAMESPACE::scale_scores(products.rows({row, row + 1}), scaling.from_row(row));
        scales[i] = 1;
        offsets[i] = 0;
      }
      lanes[i] =
          weigh<kFit>(products.row<float>(row),
                      products.row<float>(std::min(row + kLanes, products.count - 1)), products.width,
                      hn::Set(d, scales[i]), hn::Set(d, offsets[i] - reference), weights.row<Weight>(row));
    }
    store(lanes.sums(count), d, reduced);
    for (Index i = 0; i < count; ++i) softmax.sums[first + i] += reduced[i];
  }
}

void update_softmax(Rows products, ScoreScaling scaling, Rows weights, const OnlineSoftmax& softmax) {
  auto update = softmax.coarse ? update_softmax_as<float, kCoarseFit> : update_softmax_as<float, kFineFit>;
  if (weights.type == Type::kBf16) update = update_softmax_as<Bf16Bits, kCoarseFit>;
#ifdef POLYROPE_X86
  if constexpr (kLanes == 16) {
    if (weights.type == Type::kBf16 && cpu_features().bf16)
      update = update_softmax_as<NativeBf16Bits, kCoarseFit>;
  }
#endif
  update(products, scaling, weights, softmax);
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(update_softmax);
HWY_EXPORT(scale_scores);

void update_softmax(Rows products, ScoreScaling scaling, Rows weights, const OnlineSoftmax& softmax) {
  HWY_DYNAMIC_DISPATCH(update_softmax)(products, scaling, weights, softmax);
}

void scale_scores(Rows products, ScoreScaling scaling) {
  HWY_DYNAMIC_DISPATCH(scale_scores)(products, scaling);
}

}  // namespace polyrope::kernels
#endif
