// Keys and queries like Qwen2's, whose projections add a large bias to some slowly rotating channels.
#pragma once

#include <array>

#include "support/prompts.h"
#include "support/tensor.h"

namespace polyrope::testing {

inline Convention like_qwen2() {
  Convention convention = three_axes(128);
  convention.rotary.base = 1e6;
  return convention;
}

inline Tensor with_bias(const Tensor& x, const std::array<double, 5>& bias) {
  constexpr std::array<Index, 5> kChannels{58, 61, 63, 124, 127};
  reference::Matrix values = x.values();
  for (Index head = 0; head < x.view().heads(); ++head) {
    for (std::size_t i = 0; i < bias.size(); ++i) values.col(128 * head + kChannels[i]).array() += bias[i];
  }
  return {values, x.view().heads(), x.view().type()};
}

inline Tensor with_key_bias(const Tensor& k) { return with_bias(k, {-90, 410, 130, -260, 35}); }
inline Tensor with_query_bias(const Tensor& q) { return with_bias(q, {12, -28, 33, 21, -17}); }

}  // namespace polyrope::testing
