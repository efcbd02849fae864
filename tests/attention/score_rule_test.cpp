#include "attention/case.h"
#include "polyrope/attention_weights.h"
#include "polyrope/cache.h"
#include "polyrope/rotate.h"
#include "rotary/learned_sinks.h"

namespace polyrope::testing {
namespace {

TEST(ScoreRule, PutsTheGainIntoTheDefaultScaleAndLeavesAGivenScaleAlone) {
  Convention convention = three_axes(32);
  convention.score_gain = 1.87;
  const Case test({.keys = 70}, convention);
  reference::Problem problem = test.problem();
  const double plain = problem.scale;
  EXPECT_LT(reference::error(test.run({.scale = plain}).values(), reference::attention(problem).out), 1e-5);
  problem.scale = 1.87 * plain;
  EXPECT_LT(reference::error(test.run().values(), reference::attention(problem).out), 1e-5);

  Context cpu;
  const ConstView last = test.q.view().tokens({69, 70});
  EXPECT_TRUE(
      attention_weights(cpu, last, test.k, test.angles, {.slot = 69})
          .isApprox(attention_weights(cpu, last, test.k, test.angles, {.slot = 69, .scale = problem.scale})));
}

TEST(ScoreRule, CapsTheScoresInEveryPrecisionAndThroughACache) {
  Convention convention = three_axes(32);
  convention.score_cap = 1.5;
  const Case test({.keys = 330}, convention);
  reference::Problem problem = test.problem();
  problem.sees = reference::causal(330, 330);
  const reference::Matrix uncapped = reference::attention(problem).out;
  problem.bias = [&](Index head, Index query, Index key) {
    const double score =
        problem.scale *
        problem.q.row(query).segment(32 * head, 32).dot(problem.k.row(key).segment(32 * (head / 2), 32));
    return 1.5 * std::tanh(score / 1.5) - score;
  };
  const reference::Matrix wanted = reference::attention(problem).out;
  ASSERT_GT(reference::error(uncapped, wanted), 0.1);
  for (const Type precision : {Type::kF32, Type::kBf16, Type::kInt8}) {
    const Tensor out = test.run({.mask = Mask::causal(), .precision = precision});
    EXPECT_LT(reference::error(out.values(), wanted), tolerance(precision)) << name_of(precision);
  }

  Context cpu;
  KvCache cache(convention, {.heads = 2, .head_dim = 32});
  const Sequence prompt = mixed_prompt(convention, 330);
  const Tensor out = test.blank_out();
  for (const Span chunk : {Span{0, 329}, Span{329, 330}}) {
    attend(cpu, {test.q.view().tokens(chunk), test.k.view().tokens(chunk), test.v.view().tokens(chunk)},
           prompt.angles(chunk), cache.layer(0), out.view().tokens(chunk), {.mask = Mask::causal()});
  }
  EXPECT_LT(reference::error(out.values(), wanted), 1e-5);
}

TEST(ScoreRule, IsRefusedByNameWhereAttendCannotFollowIt) {
  Convention convention = three_axes(32);
  convention.unsupported_scores = "an indexer";
  const Case test({.keys = 10}, convention);
  EXPECT_THAT([&] { test.run(); }, Refuses("an indexer"));
  Context cpu;
  rotate(cpu, test.angles, test.k);
}

TEST(ScoreRule, AsksForTheSinksOfAModelThatHasThem) {
  Convention convention = three_axes(32);
  convention.unsupported_scores = kLearnedSinks;
  const Case test({}, convention);
  EXPECT_THAT([&] { test.run(); }, Refuses("needs the layer's sinks"));
  reference::Problem problem = test.problem();
  problem.sinks = {0, 2, 4, 6};
  EXPECT_LT(reference::error(test.run({.sinks = problem.sinks}).values(), reference::attention(problem).out),
            1e-5);
}

}  // namespace
}  // namespace polyrope::testing
