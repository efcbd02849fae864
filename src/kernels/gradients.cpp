#include "kernels/gradients.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/gradients.cpp"
#include <hwy/foreach_target.h>

#include "kernels/exp-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

template <const auto& kFit>
void softmax_backward_with(const Rows products, const ScoreScaling scaling, const RowOutcome* outcomes,
                           const Rows gradients) {
  const Floats d;
  for (Index row = 0; row < products.count; ++row) {
    const RowOutcome outcome = outcomes[row];
    const Vector scale = hn::Set(d, scaling.scales ? scaling.scales[row] : 1.0F);
    const Vector shift = hn::Set(d, (scaling.offsets ? scaling.offsets[row] : 0.0F) - outcome.log_sum_exp);
    const Vector factor = hn::Set(d, outcome.factor),
                 mean = hn::Set(d, outcome.factor * outcome.mean_gradient);
    float *product = products.row<float>(row), *gradient = gradients.row<float>(row);
    for (Index key = 0; key < products.width; key += kLanes) {
      const Vector weight = exp2<kFit>(hn::MulAdd(load(d, product + key), scale, shift));
      store(weight, d, product + key);
      store(hn::Mul(weight, hn::MulSub(load(d, gradient + key), factor, mean)), d, gradient + key);
    }
  }
}

void softmax_backward(Rows products, ScoreScaling scaling, const RowOutcome* outcomes, Rows gradients,
                      bool coarse) {
  (coarse ? softmax_backward_with<kCoarseFit> : softmax_backward_with<kFineFit>)(products, scaling, outcomes,
                                                                                 gradients);
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(softmax_backward);

void softmax_backward(Rows products, ScoreScaling scaling, const RowOutcome* outcomes, Rows gradients,
                      bool coarse) {
  HWY_DYNAMIC_DISPATCH(softmax_backward)(products, scaling, outcomes, gradients, coarse);
}

}  // namespace polyrope::kernels
#endif
