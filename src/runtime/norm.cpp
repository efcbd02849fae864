#include "polyrope/norm.h"

#include <cmath>

#include "base/require.h"
#include "kernels/norm.h"
#include "runtime/runtime.h"
#include "runtime/tensors.h"

namespace polyrope {

void Norm::require_width(Index channels) const {
  require(std::ssize(weight) == channels && (bias.empty() || bias.size() == weight.size()),
          "the norm has {} weights and {} biases, but is applied to {} channels", weight.size(), bias.size(),
          channels);
  require(std::isfinite(epsilon) && epsilon >= 0,
          "the norm's epsilon is {}, but must be finite and not negative", epsilon);
}

void normalize(Context& cpu, const Norm& norm, ConstView x, View out) {
  norm.require_width(x.channels());
  require(x.type() == Type::kF32 && out.type() == Type::kF32, "x is {} and out is {}, but both must be f32",
          name_of(x.type()), name_of(out.type()));
  require_shape(out, "out", x.shape());
  require_writable(out, "out");
  require_same_or_apart(out, "out", x, "x");
  share_tokens(Runtime::of(cpu), x.shape(), [&](Worker&, Span tokens) {
    for (Index token = tokens.begin; token < tokens.end; ++token)
      kernels::normalize(rows_of_token(x, token), {norm.weight, norm.bias, norm.epsilon},
                         rows_of_token(out, token));
  });
}

}  // namespace polyrope
