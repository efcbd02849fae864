#include "attention/merge.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/require.h"
#include "runtime/runtime.h"
#include "runtime/tensors.h"

namespace polyrope {
namespace {

constexpr float kNoKeys = -std::numeric_limits<float>::infinity();

/// Returns the row's log-sum-exp.
float merge_row(std::span<const Partial> parts, Index token, Index head, kernels::Rows sum,
                kernels::Rows out) {
  const Index row = token * parts.front().out.heads() + head;
  float largest = kNoKeys;
  for (const Partial& part : parts) largest = std::max(largest, part.log_sum_exp[row]);

  float total = 0;
  std::fill_n(static_cast<float*>(sum.data), sum.width, 0.0F);
  for (const Partial& part : parts) {
    if (part.log_sum_exp[row] == kNoKeys) continue;
    const float weight = std::exp(part.log_sum_exp[row] - largest);
    kernels::add_scaled(rows_of_token(part.out, token).rows({head, head + 1}), weight, sum);
    total += weight;
  }
  const float factor = total == 0 ? 0 : 1 / total;
  kernels::convert(sum, out, {&factor});
  return largest + std::log(total);
}

}  // namespace

void merge_tokens(Worker& worker, std::span<const Partial> parts, Span tokens, const Results& results) {
  const Index width = results.out.channels();
  const kernels::Rows sum{worker.weighted.reserve<float>(width), Type::kF32, 1, width};
  for (Index token = tokens.begin; token < tokens.end; ++token) {
    for (Index head = 0; head < results.out.heads(); ++head) {
      const float log_sum_exp =
          merge_row(parts, token, head, sum, rows_of_token(results.out, token).rows({head, head + 1}));
      if (results.log_sum_exp) results.log_sum_exp[token * results.log_sum_exp_stride + head] = log_sum_exp;
    }
  }
}

void merge(Context& cpu, std::span<const Partial> parts, View out, std::span<float> log_sum_exp) {
  const Index rows = out.tokens() * out.heads();
  require(!parts.empty(), "merge needs at least one part");
  require_writable(out, "out");
  for (const Partial& part : parts) {
    require_shape(part.out, "a part", out.shape());
    require_apart(out, "out", part.out, "a part");
    require(std::ssize(part.log_sum_exp) == rows, "a part's log_sum_exp has {} values, but needs {}",
            part.log_sum_exp.size(), rows);
  }
  require(log_sum_exp.empty() || std::ssize(log_sum_exp) == rows, "log_sum_exp has {} values, but needs {}",
          log_sum_exp.size(), rows);

  const Results results = results_of(out, log_sum_exp);
  share_tokens(Runtime::of(cpu), out.shape(),
               [&](Worker& worker, Span tokens) { merge_tokens(worker, parts, tokens, results); });
}

}  // namespace polyrope
