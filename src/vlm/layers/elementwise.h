#pragma once

#include <span>

// The element-wise loops of a transformer, a row at a time. The instruction set is chosen at run time.

namespace polyrope::vlm {

enum class Activation { kSilu, kQuickGelu, kTanhGelu, kGelu };

/// out = weight x / sqrt(mean(x^2) + epsilon). With a bias, x is centred first and the bias added last.
/// `out` may be `x`.
void normalise_row(std::span<const float> x, const float* weight, const float* bias, float epsilon,
                   float* out);

/// x = activation(x), times `factor` if there is one. The error is below 1e-6 max(1, |x|).
void activate_row(Activation activation, std::span<float> x, const float* factor);

/// x += addend.
void add_row(std::span<float> x, const float* addend);

float largest(std::span<const float> x);
double log_sum_exp(std::span<const float> x);

}  // namespace polyrope::vlm
