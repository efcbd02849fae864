#include "kernels/epilogue.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/epilogue.cpp"
#include <hwy/foreach_target.h>

#include "kernels/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace polyrope::kernels::HWY_NAMESPACE {

template <class Activate>
HWY_INLINE void apply_with(const ConstRows sums, const Epilogue epilogue, const Rows out,
                           const Activate& activate) {
  const Floats d;
  for (Index row = 0; row < out.count; ++row) {
    const float* in = sums.row<float>(row);
    float* to = out.row<float>(row);
    const auto biased = [=](Index i)
                            HWY_ATTR { return hn::Add(load(d, in + i), load(d, epilogue.bias + i)); };
    const auto output = [=](Index i) HWY_ATTR {
      const Vector active = activate(biased(i));
      return epilogue.gated ? hn::Mul(active, biased(i + out.width)) : active;
    };
    Index i = 0;
    for (; i + kLanes <= out.width; i += kLanes)
      store(epilogue.accumulate ? hn::Add(output(i), load(d, to + i)) : output(i), d, to + i);
    if (i == out.width) continue;
    HWY_ALIGN float rest[kLanes];
    store(output(i), d, rest);
    for (const float* value = rest; i < out.width; ++i, ++value)
      to[i] = epilogue.accumulate ? to[i] + *value : *value;
  }
}

HWY_FLATTEN void apply_epilogue(ConstRows sums, const Epilogue& epilogue, Rows out) {
  constexpr float kTanhSlope = 1.59576912F;  // 2 sqrt(2 / pi)
  const Activation activation = epilogue.activation;
  if (activation == Activation::kNone)
    return apply_with(sums, epilogue, out, [](Vector x) HWY_ATTR { return x; });
  if (activation == Activation::kGelu)
    return apply_with(sums, epilogue, out, [](Vector x) HWY_ATTR { return exact_gelu(x); });
  float linear = activation == Activation::kQuickGelu ? 1.702F : 1, cubic = 0;
  if (activation == Activation::kTanhGelu) {
    linear = kTanhSlope;
    cubic = kTanhSlope * 0.044715F;
  }
  apply_with(sums, epilogue, out, [=](Vector x) HWY_ATTR { return sigmoid_unit(x, linear, cubic); });
}

}  // namespace polyrope::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace polyrope::kernels {

HWY_EXPORT(apply_epilogue);

void apply_epilogue(ConstRows sums, const Epilogue& epilogue, Rows out) {
  HWY_DYNAMIC_DISPATCH(apply_epilogue)(sums, epilogue, out);
}

}  // namespace polyrope::kernels
#endif
