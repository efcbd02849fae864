#include "polyrope/encodings.h"

#include <algorithm>

#include "attention/case.h"
#include "polyrope/cache.h"

namespace polyrope::testing {
namespace {

Convention no_rotation(int head_dim) {
  return {.rotary = {.head_dim = head_dim, .width = 0, .axes = {"t", "h", "w"}}};
}

/// Feeds the case through a cache, with the queries in chunks of 1, 2, 4, ...
Tensor run_cached(const Case& test, const Convention& convention, const AttendOptions& options) {
  const Sizes& s = test.sizes;
  Context cpu;
  KvCache cache(convention, {.heads = s.key_heads, .head_dim = s.width, .value_dim = s.value_width});
  const Sequence prompt = mixed_prompt(convention, s.keys);
  const Index lead = s.keys - s.queries;
  attend(cpu, {.k = test.k.view().tokens({0, lead}), .v = test.v.view().tokens({0, lead})},
         prompt.angles({0, lead}), cache.layer(0), {});
  Tensor out = test.blank_out();
  for (Span q{0, 1}; !q.empty(); q = {q.end, std::min(2 * q.end + 1, s.queries)}) {
    const Span k{lead + q.begin, lead + q.end};
    attend(cpu, {test.q.view().tokens(q), test.k.view().tokens(k), test.v.view().tokens(k)}, prompt.angles(k),
           cache.layer(0), out.view().tokens(q), options);
  }
  return out;
}

/// Checks one call and, under a causal mask, the cache too.
void expect_attention(const Case& test, const Convention& convention, AttendOptions options, bool causal,
                      reference::Problem problem) {
  if (causal) {
    options.mask = Mask::causal();
    problem.sees = reference::causal(test.sizes.queries, test.sizes.keys);
  }
  const reference::Matrix wanted = reference::attention(problem).out;
  EXPECT_LT(reference::error(test.run(options).values(), wanted), tolerance(test.sizes.type));
  if (!causal) return;
  EXPECT_LT(reference::error(run_cached(test, convention, options).values(), wanted),
            tolerance(test.sizes.type));
}

TEST(Alibi, HasThePublishedSlopes) {
  for (int head = 0; head < 8; ++head) EXPECT_DOUBLE_EQ(alibi_slope(head, 8), 1.0 / (2 << head));
  const double exponents_of_twelve[] = {1, 2, 3, 4, 5, 6, 7, 8, 0.5, 1.5, 2.5, 3.5};
  for (int head = 0; head < 12; ++head)
    EXPECT_DOUBLE_EQ(alibi_slope(head, 12), std::exp2(-exponents_of_twelve[head]));
}

TEST(Alibi, MatchesTheOracleOverSlotsAndCoordinatesAloneAndWithRotation) {
  const double slopes[] = {0x1p-2, 0x1p-4, 0x1p-6, 0x1p-8, 0x1p-1, 0x1p-3};
  for (const bool causal : {false, true}) {
    for (const Alibi::Distance distance : {Alibi::kSlots, Alibi::kCoordinates}) {
      const Convention convention = causal == (distance == Alibi::kSlots) ? no_rotation(32) : three_axes(32);
      const Case test({.keys = 600, .queries = 70, .heads = 6}, convention);
      reference::Problem problem = test.problem();
      problem.bias = [&](Index head, Index query, Index key) {
        const auto at = test.angles.coordinates();
        return -slopes[head] * (distance == Alibi::kSlots
                                    ? static_cast<double>(std::abs(530 + query - key))
                                    : (at.row(530 + query) - at.row(key)).cwiseAbs().mean());
      };
      expect_attention(test, convention, {.alibi = Alibi{distance}}, causal, problem);
    }
  }
}

TEST(Alibi, TakesTheCallersSlopes) {
  const Case test({.keys = 40});
  const std::vector<float> slopes = {0, 0.3F, -0.05F, 2};
  reference::Problem problem = test.problem();
  problem.bias = [&](Index head, Index query, Index key) {
    return -slopes[head] * static_cast<double>(std::abs(query - key));
  };
  expect_attention(test, three_axes(32), {.alibi = Alibi{.slopes = slopes}}, true, problem);
  EXPECT_THAT([&] { test.run({.alibi = Alibi{.slopes = std::span(slopes).first(3)}}); }, Refuses("3 slopes"));
}

TEST(Shaw, MatchesTheOracleForNarrowAndWideClips) {
  for (const Index clip : {0, 5, 150}) {
    for (const Type type : {Type::kF32, Type::kBf16}) {
      const Convention convention = clip == 5 ? three_axes(16) : no_rotation(16);
      const Index table_heads = clip == 5 ? 1 : 2;
      Case test({.keys = 560, .queries = 200, .width = 16, .value_width = 24, .type = type}, convention);
      const Tensor keys = Tensor::random(test.random, {2 * clip + 1, table_heads, 16}, type);
      const Tensor values = Tensor::random(test.random, {2 * clip + 1, table_heads, 24}, type);
      const auto entry = [&](Index query, Index key) {
        return clip + std::clamp(key - 360 - query, -clip, clip);
      };

      reference::Problem problem = test.problem();
      problem.bias = [&, q = test.q.values(), table = keys.values()](Index head, Index query, Index key) {
        return q.row(query)
                   .segment(head * 16, 16)
                   .dot(table.row(entry(query, key)).segment(head / 2 % table_heads * 16, 16)) /
               4;
      };
      problem.value_bias = [&, table = values.values()](Index head, Index query, Index key) {
        return Eigen::RowVectorXd(table.row(entry(query, key)).segment(head / 2 % table_heads * 24, 24));
      };
      expect_attention(test, convention, {.relative = RelativePositions::shaw(keys, values)},
                       type == Type::kF32, problem);
    }
  }
}

TEST(TransformerXl, MatchesTheFourTermScoreWithASegmentMemory) {
  for (const Index distances : {530, 100}) {
    const Type type = distances == 100 ? Type::kBf16 : Type::kF32;
    Case test({.keys = 530, .queries = 140, .heads = 2, .width = 16, .type = type}, no_rotation(16));
    const Tensor r = Tensor::random(test.random, {distances, 2, 16}, type);
    const Tensor u = Tensor::random(test.random, {1, 2, 16});
    const Tensor v = Tensor::random(test.random, {1, 2, 16});

    reference::Problem problem = test.problem();
    problem.bias = [distances, q = problem.q, k = problem.k, r = r.values(), u = u.values(), v = v.values()](
                       Index head, Index query, Index key) {
      const auto of = [&](const reference::Matrix& x, Index row) {
        return x.row(row).segment(head * 16, 16);
      };
      const Index distance = std::min(390 + query - key, distances - 1);
      return (of(q, query).dot(of(r, distance)) + of(u, 0).dot(of(k, key)) + of(v, 0).dot(of(r, distance))) /
             4;
    };
    const auto relative = RelativePositions::transformer_xl(r, u, v);
    expect_attention(test, no_rotation(16), {.relative = relative}, true, problem);
    EXPECT_THAT([&] { test.run({.relative = relative}); }, Refuses("causal"));
  }
}

TEST(RelativePositions, RefusesTablesThatDoNotFit) {
  const Case test({.keys = 10});
  EXPECT_THAT([] { RelativePositions::shaw(Tensor({4, 1, 32})); }, Refuses("2c + 1"));
  EXPECT_THAT([] { RelativePositions::shaw(Tensor({5, 1, 32}), Tensor({3, 1, 32})); }, Refuses("[3, 1, 32]"));
  EXPECT_THAT([&] { test.run({.relative = RelativePositions::shaw(Tensor({5, 3, 32}))}); },
              Refuses("3 heads"));
  EXPECT_THAT([&] { test.run({.relative = RelativePositions::shaw(Tensor({5, 1, 32}), Tensor({5, 1, 8}))}); },
              Refuses("8 channels"));
}

}  // namespace
}  // namespace polyrope::testing
