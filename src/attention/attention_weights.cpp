#include "polyrope/attention_weights.h"

#include <memory>

#include "base/arithmetic.h"
#include "base/bounds.h"
#include "polyrope/attention.h"

namespace polyrope {

TokenMatrix<> attention_weights(Context& cpu, ConstView query, ConstView keys, const Angles& angles,
                                const WeightOptions& options) {
  require(query.tokens() == 1, "the query has {} tokens, but must have one", query.tokens());
  require_within("the number of keys", keys.tokens(), 1, angles.tokens());
  require_within("the query's slot", options.slot, 0, angles.tokens() - 1);
  const auto table = std::make_shared<RotaryTable>(angles.table());
  const Angles query_angles(table, angles.coordinates().row(options.slot));

  // With one-hot values, attend() gives the weights within a run of keys. Each run's share of the whole
  // follows from its log-sum-exp.
  constexpr Index kRun = 64;
  const TokenMatrix<> one_hot = TokenMatrix<>::Identity(kRun, kRun).replicate(1, keys.heads());
  const ConstView values(one_hot.data(), {kRun, keys.heads(), kRun});
  const Index heads = query.heads(), runs = divide_up(keys.tokens(), kRun);
  TokenMatrix<> weights(heads, runs * kRun);
  Eigen::ArrayXXf log_sums(heads, runs);
  for (Index run = 0; run < runs; ++run) {
    const Span slots = piece({0, keys.tokens()}, kRun, run);
    attend(
        cpu, {query, keys.tokens(slots), values.tokens({0, slots.size()})},
        Angles(table, angles.coordinates().middleRows(slots.begin, slots.size())),
        {weights.data() + slots.begin, {1, heads, kRun}, {.token = weights.size(), .head = weights.cols()}},
        {.scale = options.scale,
         .precision = Type::kF32,
         .log_sum_exp = {log_sums.col(run).data(), static_cast<std::size_t>(heads)},
         .query_angles = &query_angles});
  }
  Eigen::ArrayXXf shares = (log_sums.colwise() - log_sums.rowwise().maxCoeff()).exp();
  shares.colwise() /= shares.rowwise().sum().eval();
  for (Index run = 0; run < runs; ++run)
    weights.middleCols(run * kRun, kRun).array().colwise() *= shares.col(run);
  return weights.leftCols(keys.tokens());
}

}  // namespace polyrope
