// The inner loops of attention's backward pass. All rows are f32.
#pragma once

#include "kernels/softmax.h"

namespace polyrope::kernels {

/// What a row's softmax came to, and how its gradient is wanted.
struct RowOutcome {
  /// In base 2. +infinity for a row with no keys.
  float log_sum_exp;
  /// The mean of the weights' gradients, under the weights: out . out_grad.
  float mean_gradient;
  float factor;
};

/// In place, turns products into the softmax's weights w, and the gradients g at those into factor x w x (g -
/// mean), which is the gradient at the scores. The width is a multiple of 16.
void softmax_backward(Rows products, ScoreScaling scaling, const RowOutcome* outcomes, Rows gradients,
                      bool coarse);

}  // namespace polyrope::kernels
