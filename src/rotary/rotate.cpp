#include "polyrope/rotate.h"

#include "base/arithmetic.h"
#include "rotary/rotator.h"
#include "runtime/tensors.h"
#include "runtime/workers.h"

namespace polyrope {
namespace {

/// `turn_of(rotator, token, head)` gives the turn for the heads that share a table with `head`.
template <class TurnOf>
void turn_in_place(Context& cpu, const Angles& angles, View x, const TurnOf& turn_of) {
  require_angles_for(angles, x, "the tensor");
  require_writable(x, "the tensor");
  const Rotator rotator(angles, &cpu.state().lists);
  const Index step = tokens_per_task(x.shape());
  cpu.state().run(divide_up(x.tokens(), step), [&](Worker&, Index task) {
    const Span tokens = piece({0, x.tokens()}, step, task);
    for (Index token = tokens.begin; token < tokens.end; ++token) {
      for_each_piece({0, x.heads()}, x.heads() / angles.table().heads(), [&](Span heads) {
        kernels::turn(rows_of_token(x, token).rows(heads), turn_of(rotator, token, heads.begin));
      });
    }
  });
}

}  // namespace

void rotate(Context& cpu, const Angles& angles, View x) {
  turn_in_place(cpu, angles, x, [&](const Rotator& rotator, Index token, Index head) {
    kernels::Turn turn = rotator.forward(token, head, x.heads());
    turn.stride = 0;
    return turn;
  });
}

void unrotate(Context& cpu, const Angles& angles, View x) {
  turn_in_place(cpu, angles, x, [&](const Rotator& rotator, Index token, Index head) {
    return rotator.backward(token, head, x.heads(), 1 / angles.table().gain);
  });
}

}  // namespace polyrope
