#include "attention/case.h"
#include "polyrope/attention_weights.h"

namespace polyrope::testing {
namespace {

TEST(AttentionWeights, AreTheOraclesForAQueryThatSeesSomeOfTheKeys) {
  constexpr Index kSlot = 90, kSeen = 150;
  const Case test({.keys = 200, .type = Type::kBf16});
  Context cpu;
  const TokenMatrix<> weights =
      attention_weights(cpu, test.q.view().tokens({kSlot, kSlot + 1}), test.k.view().tokens({0, kSeen}),
                        test.angles, {.slot = kSlot, .scale = 0.3});

  reference::Problem problem = test.problem();
  problem.q = problem.q.row(kSlot).eval();
  problem.k = problem.k.topRows(kSeen).eval();
  problem.v = reference::Matrix::Identity(kSeen, kSeen).replicate(1, problem.key_heads);
  problem.scale = 0.3;
  const reference::Matrix side_by_side = weights.reshaped<Eigen::RowMajor>().transpose().cast<double>();
  EXPECT_LT(reference::error(side_by_side, reference::attention(problem).out), 1e-5);
}

TEST(AttentionWeights, RefuseAQueryThatTheAnglesDoNotCover) {
  const Case test({.keys = 5, .queries = 1});
  Context cpu;
  EXPECT_THAT([&] { attention_weights(cpu, test.q, test.k, test.angles, {.slot = 5}); },
              Refuses("slot is 5"));
  EXPECT_THAT([&] { attention_weights(cpu, test.k, test.k, test.angles, {}); }, Refuses("must have one"));
}

}  // namespace
}  // namespace polyrope::testing
