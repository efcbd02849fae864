// Under a reach, attention is fast only if tokens that are close in space are close in order too. Rows of a
// wide grid are not, and nor are the frames of one spot, so such tokens are put in another order for the
// call.
#pragma once

#include <span>
#include <vector>

#include "attention/queries.h"
#include "runtime/runtime.h"

namespace polyrope {

/// An order of the tokens in which the mask's reach leaves clearly less work. Empty if none is found, or if
/// the order matters to the call. Queries and keys share their angles.
std::vector<Index> better_order(const Queries& queries);

/// Copies of one call's inputs, in which token i is the caller's order[i], and room for its results.
class Reordering {
 public:
  Reordering(Runtime& runtime, std::span<const Index> order, const Qkv& in, View out,
             const AttendOptions& options);

  Qkv in() const { return {q_, k_, v_}; }
  View out() const { return out_; }
  std::span<const float> key_bias() const { return floats_of(key_bias_); }
  std::span<float> log_sum_exp() const { return floats_of(log_sum_exp_); }

  /// Writes the results to where the caller wants them.
  void return_results() const;

 private:
  static std::span<float> floats_of(View view) {
    return {static_cast<float*>(view.data()), static_cast<std::size_t>(view.tokens() * view.channels())};
  }

  /// Copies each token of `from` to its place in the new order, or back from there.
  void move_tokens(ConstView from, View to, bool back) const;

  Runtime& runtime_;
  std::span<const Index> order_;
  View callers_out_, callers_log_sum_exp_;
  View q_, k_, v_, key_bias_, out_, log_sum_exp_;
};

}  // namespace polyrope
