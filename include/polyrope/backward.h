// Gradients, for training. Each is that of a loss, at the unrotated tensor or the angle that it is named
// after.
#pragma once

#include <span>

#include "polyrope/attention.h"

namespace polyrope {

/// What attend() gave, and the gradient that arrives at its result.
struct Attended {
  ConstView out;
  std::span<const float> log_sum_exp;
  ConstView out_grad;
};

/// Shaped as q, k and v, in any tensor type.
struct QkvGradients {
  View q;
  View k;
  View v;
};

/// The backward pass of attend() with the same arguments, with no score matrix. Of the options it follows the
/// scale, a precision of f32 or bf16, and every mask but a reach. It refuses the others.
void attend_backward(Context& cpu, const Qkv& in, const Angles& angles, const Attended& attended,
                     const QkvGradients& gradients, const AttendOptions& options = {});

/// The backward pass of rotate(), in place: turns the gradient at the rotated tensor into that at the
/// unrotated one.
void rotate_backward(Context& cpu, const Angles& angles, View gradient);

/// Adds the gradient of the angles that rotated `x`, as [token, column of the table], given the gradient at
/// `x`. After attend_backward(), call it for q and for k. Since angles = coordinates x frequencies, the
/// gradient of either of those is one matrix product away.
void add_angle_gradient(Context& cpu, const RotaryTable& table, ConstView x, ConstView x_grad,
                        std::span<float> angle_grad);

}  // namespace polyrope
