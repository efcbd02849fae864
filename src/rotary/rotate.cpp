#include "polyrope/rotate.h"

#include "base/arithmetic.h"
#include "base/require.h"
#include "polyrope/backward.h"
#include "rotary/rotator.h"
#include "runtime/runtime.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

/// `rotation_of(rotator, token, head)` gives the rotation for the heads that share a table with `head`.
template <class RotationOf>
void rotate_in_place(Context& cpu, const Angles& angles, View x, const RotationOf& rotation_of) {
  require_angles_for(angles, x, "the tensor");
  require_writable(x, "the tensor");
  const Rotator rotator(angles, &Runtime::of(cpu).lists);
  share_tokens(Runtime::of(cpu), x.shape(), [&](Worker&, Span tokens) {
    for (Index token = tokens.begin; token < tokens.end; ++token) {
      for_each_piece({0, x.heads()}, x.heads() / angles.table().heads(), [&](Span heads) {
        kernels::rotate(rows_of_token(x, token).rows(heads), rotation_of(rotator, token, heads.begin));
      });
    }
  });
}

}  // namespace

void rotate(Context& cpu, const Angles& angles, View x) {
  rotate_in_place(cpu, angles, x, [&](const Rotator& rotator, Index token, Index head) {
    return rotator.of_token(token, head, x.heads());
  });
}

void unrotate(Context& cpu, const Angles& angles, View x) {
  rotate_in_place(cpu, angles, x, [&](const Rotator& rotator, Index token, Index head) {
    return rotator.backward(token, head, x.heads(), 1 / angles.table().gain);
  });
}

void rotate_backward(Context& cpu, const Angles& angles, View gradient) {
  rotate_in_place(cpu, angles, gradient, [&](const Rotator& rotator, Index token, Index head) {
    return rotator.backward(token, head, gradient.heads(), angles.table().gain);
  });
}

/// A pair's angle gets the cross product of the pair and its gradient, which is the same before the rotation
/// as after.
void add_angle_gradient(Context& cpu, const RotaryTable& table, ConstView x, ConstView x_grad,
                        std::span<float> angle_grad) {
  table.validate();
  const Index columns = table.frequencies.cols(), width = x.channels();
  require(width == table.head_dim && x.heads() % table.heads() == 0,
          "x has {} heads of {} channels, but the rotary table is for a multiple of {} heads of {}",
          x.heads(), width, table.heads(), table.head_dim);
  require_shape(x_grad, "x_grad", x.shape());
  require(std::ssize(angle_grad) == x.tokens() * columns,
          "angle_grad has {} values, but needs {} tokens x {} columns", angle_grad.size(), x.tokens(),
          columns);
  share_tokens(Runtime::of(cpu), x.shape(), [&](Worker& worker, Span tokens) {
    const kernels::Rows both{worker.rows.reserve<float>(2 * x.heads() * width), Type::kF32, 2 * x.heads(),
                             width};
    for (Index token = tokens.begin; token < tokens.end; ++token) {
      kernels::convert(rows_of_token(x, token), both.every(2, 0));
      kernels::convert(rows_of_token(x_grad, token), both.every(2, 1));
      for (Index head = 0; head < x.heads(); ++head) {
        const float *value = both.row<float>(2 * head), *gradient = both.row<float>(2 * head + 1);
        float* to = angle_grad.data() + token * columns + first_table_column(table, head, x.heads());
        for (const auto [first, second] : table.pairs)
          *to++ += value[first] * gradient[second] - value[second] * gradient[first];
      }
    }
  });
}

}  // namespace polyrope
