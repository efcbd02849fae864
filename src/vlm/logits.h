// Reductions over a row of logits. The instruction set is chosen at run time.
#pragma once

#include <span>

namespace polyrope::vlm {

float largest(std::span<const float> x);
double log_sum_exp(std::span<const float> x);

}  // namespace polyrope::vlm
