#include "polyrope/rotate.h"

#include "base/arithmetic.h"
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
  const Index step = tokens_per_task(x.shape());
  Runtime::of(cpu).run(divide_up(x.tokens(), step), [&](Worker&, Index task) {
    const Span tokens = piece({0, x.tokens()}, step, task);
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
    kernels::RotationArgs rotation = rotator.forward(token, head, x.heads());
    rotation.stride = 0;
    return rotation;
  });
}

void unrotate(Context& cpu, const Angles& angles, View x) {
  rotate_in_place(cpu, angles, x, [&](const Rotator& rotator, Index token, Index head) {
    return rotator.backward(token, head, x.heads(), 1 / angles.table().gain);
  });
}

}  // namespace polyrope
