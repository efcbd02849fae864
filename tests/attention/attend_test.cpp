#include "attention/case.h"

namespace polyrope::testing {
namespace {

class AttendInType : public ::testing::TestWithParam<Type> {};

INSTANTIATE_TEST_SUITE_P(, AttendInType, ::testing::Values(Type::kF32, Type::kBf16, Type::kF16),
                         [](const auto& info) { return std::string(name_of(info.param)); });

TEST_P(AttendInType, MatchesTheOracleOnBothSidesOfEveryTileEdge) {
  for (const Index edge : {2, 8, 16, 32, 64, 128, 192, 256, 512}) {
    for (const Index keys : {edge - 1, edge, edge + 1}) {
      const Case test(
          {.keys = keys, .heads = edge % 128 == 0 ? 1 : 2, .key_heads = 1, .width = 16, .type = GetParam()});
      test.expect_match(Mask::causal(), sees_past);
      test.expect_match(Mask::none(), sees_all);
    }
  }
}

TEST_P(AttendInType, TakesAnyGroupSize) {
  for (const Index group : {1, 2, 3, 6, 7, 8, 17, 130}) {
    const Index keys = group > 8 ? 9 : 70;
    Case({.keys = keys, .heads = 2 * group, .type = GetParam()}).expect_match(Mask::causal(), sees_past);
  }
}

TEST_P(AttendInType, TakesAnyKeyAndValueWidths) {
  const std::pair<Index, Index> widths[] = {{6, 1},   {7, 3},     {64, 64},   {72, 72},   {80, 80},
                                            {96, 17}, {128, 128}, {192, 128}, {256, 256}, {576, 512}};
  for (const auto& [width, value_width] : widths) {
    Case({.keys = 70,
          .queries = 20,
          .heads = 2,
          .key_heads = 1,
          .width = width,
          .value_width = value_width,
          .type = GetParam()})
        .expect_match(Mask::causal(), sees_past);
  }
}

TEST_P(AttendInType, SplitsTheKeysOfAFewQueries) {
  for (const Index queries : {1, 5, 70}) {
    Case({.keys = 1300, .queries = queries, .type = GetParam()}).expect_match(Mask::causal(), sees_past);
  }
}

TEST_P(AttendInType, GivesTheSameBitsOnAnyNumberOfThreads) {
  for (const Sizes sizes :
       {Sizes{.keys = 90, .type = GetParam()}, Sizes{.keys = 700, .queries = 150, .type = GetParam()},
        Sizes{.keys = 2000, .queries = 1, .type = GetParam()}}) {
    const Case test(sizes);
    const Tensor alone = test.run({.mask = Mask::causal()}, 1);
    for (const int threads : {2, 5}) EXPECT_TRUE(test.run({.mask = Mask::causal()}, threads) == alone);
  }
}

TEST_P(AttendInType, LetsNoLaterTokenTouchAnEarlierOnesBits) {
  Case test({.keys = 400, .type = GetParam()});
  const reference::Matrix before = test.run({.mask = Mask::causal()}).values();
  for (Tensor* x : {&test.q, &test.k, &test.v}) {
    reference::Matrix values = x->values();
    values.bottomRows(99) *= 1e4;
    *x = Tensor(values, x->view().heads(), GetParam());
  }
  EXPECT_EQ(test.run({.mask = Mask::causal()}).values().topRows(301), before.topRows(301));
}

TEST(Attend, KeepsBf16sRangeAndPrecisionBesideOutliers) {
  for (const double size : {1e-24, 1.0, 1e24}) {
    Case test({.keys = 300, .width = 128, .type = Type::kBf16});
    reference::Matrix q = test.q.values() / size;
    reference::Matrix k = test.k.values() * size;
    reference::Matrix v = test.v.values() * size;
    for (const Index channel : {20, 84}) {  // one pair of the first key head
      k.col(channel) *= 50;
      for (const Index column : {channel, channel + 128}) q.col(column) /= 50;
    }
    v.col(3) *= 1e3;
    test.q = Tensor(q, 4, Type::kBf16);
    test.k = Tensor(k, 2, Type::kBf16);
    test.v = Tensor(v, 2, Type::kBf16);
    const reference::Matrix wanted = test.expected(sees_all).out;
    const reference::Matrix got = test.run().values();
    EXPECT_LT(reference::error(got, wanted), 1e-2) << size;
    EXPECT_LT(reference::error(got.middleCols(4, 100), wanted.middleCols(4, 100)), 1e-2) << size;
  }
}

TEST(Attend, MatchesTheOracleWhenScoresAreSharplyPeaked) {
  Case test({.keys = 700, .queries = 130});
  // Keys that grow along the sequence push each row's maximum up block after block.
  test.k = Tensor(Eigen::VectorXd::LinSpaced(700, 0.1, 12).asDiagonal() * test.k.values(), 2);
  test.expect_match(Mask::none(), sees_all);
  test.k = Tensor(test.k.values().colwise().reverse(), 2);
  test.expect_match(Mask::causal(), sees_past);
}

TEST(Attend, PicksOneValueExactlyWhenScoresAreFarBeyondTheRangeOfExp) {
  const Case test({.keys = 300, .queries = 40});
  reference::Problem problem = test.problem();
  problem.scale = 1e9;
  EXPECT_LT(reference::error(test.run({.scale = 1e9}).values(), reference::attention(problem).out), 1e-7);
}

TEST(Attend, IsUnchangedWhenAllCoordinatesShift) {
  Case test({.keys = 200});
  const Tensor before = test.run({.mask = Mask::causal()});
  const Coordinates moved = test.angles.coordinates().rowwise() + Eigen::RowVector3d(4e6, -77.25, 123456);
  test.angles = three_axes(32).angles(moved);
  EXPECT_LT(reference::error(test.run({.mask = Mask::causal()}).values(), before.values()), 1e-6);
}

TEST(Attend, WithEqualAxesOnASharedLadderIsOneDimensionalRope) {
  Case test({.keys = 80});
  const Coordinates order = Eigen::VectorXd::LinSpaced(80, 0, 79);
  test.angles = three_axes(32).angles(order.replicate(1, 3));
  const Tensor multi_axis = test.run();
  test.angles = Convention{.rotary = {.head_dim = 32}}.angles(order);
  EXPECT_LT(reference::error(multi_axis.values(), test.run().values()), 1e-7);
}

TEST(Attend, ReadsEachAxisOfTheCoordinates) {
  Case test({.keys = 40});
  const Coordinates original = test.angles.coordinates();
  const Tensor before = test.run();
  for (Index axis = 0; axis < 3; ++axis) {
    Coordinates changed = original;
    changed(7, axis) += 1;
    test.angles = three_axes(32).angles(changed);
    EXPECT_GT(reference::error(test.run().values(), before.values()), 1e-3);
    test.expect_match(Mask::none(), sees_all);
  }
}

TEST(Attend, AppliesAnyTableItsGainAndATableForEachHead) {
  Case test({.keys = 50, .heads = 6, .key_heads = 2, .width = 12});
  auto table = std::make_shared<RotaryTable>(RotaryTable{.head_dim = 12,
                                                         .pairs = {{4, 5}, {6, 7}, {11, 0}, {2, 9}},
                                                         .frequencies = Eigen::MatrixXd::Random(3, 8),
                                                         .gain = 1.25});
  test.angles = Angles(table, Coordinates(test.angles.coordinates()));
  test.expect_match(Mask::causal(), sees_past);
}

TEST(Attend, ScalesQueriesByTheGainOfTheirPosition) {
  Convention convention = three_axes(32);
  convention.rotary.query_gain = {.beta = 0.5, .period = 4, .offset = 1};
  const Case test({.keys = 90, .queries = 60}, convention);
  reference::Problem problem = test.problem();
  for (Index query = 0; query < 60; ++query) {
    problem.q.row(query) *=
        1 + 0.5 * std::log(1 + std::floor((test.angles.coordinates()(30 + query, 0) + 1) / 4));
  }
  EXPECT_LT(reference::error(test.run().values(), reference::attention(problem).out), 1e-5);
}

TEST(Attend, TakesQueriesAtTheirOwnPositions) {
  const Case test({.keys = 20, .queries = 45});
  const Angles own = three_axes(32).angles(Coordinates::Random(45, 3) * 50);
  const reference::Problem problem{
      .q = reference::rotated(test.q.values(), own.table(), own.coordinates()),
      .k = reference::rotated(test.k.values(), own.table(), test.angles.coordinates()),
      .v = test.v.values(),
      .heads = 4,
      .key_heads = 2,
      .sees = reference::causal(45, 20),
      .scale = -0.3};
  const Tensor out = test.run({.mask = Mask::causal(), .scale = -0.3, .query_angles = &own});
  EXPECT_LT(reference::error(out.values(), reference::attention(problem).out), 1e-5);
}

TEST(Attend, ComputesInBf16OnlyWhenAsked) {
  const Case test({.keys = 150});
  const reference::Matrix wanted = test.expected(sees_all).out;
  EXPECT_LT(reference::error(test.run().values(), wanted), 1e-6);
  EXPECT_LT(reference::error(test.run({.precision = Type::kBf16}).values(), wanted), 1e-2);
}

TEST(Attend, StaysOnOneDnnsFastPathForEveryTileShape) {
  if (kernels::cpu_features().emulated_bf16) GTEST_SKIP() << "the emulated kernel takes oneDNN's place";
  // oneDNN falls back to its reference loops without a word when a layout does not suit it.
  const bool packed = (hwy::SupportedTargets() & HWY_AVX3) != 0;
  Context cpu({.threads = 1, .always_onednn = true});
  for (const Type type : {Type::kF32, Type::kBf16}) {
    for (const Index width : {16, 64, 72, 80, 128}) {
      for (const Index count : {17, 64, 90, 256}) {
        const Case test({.keys = count,
                         .queries = std::min<Index>(count, 128),
                         .heads = 1,
                         .key_heads = 1,
                         .width = width,
                         .type = type});
        attend(cpu, {test.q, test.k, test.v}, test.angles, test.blank_out());
        EXPECT_THAT(cpu.implementation(),
                    ::testing::ContainsRegex(packed ? "^oneDNN brg" : "^oneDNN .*(brg|gemm)"));
      }
    }
  }
}

TEST(Attend, ReadsFusedAndHeadMajorTensorsAndWritesNothingElse) {
  const Case test({.keys = 75});
  TokenMatrix<float> fused = TokenMatrix<float>::Constant(75, 128 + 64 + 64 + 3 + 128 + 3, 7);
  fused.leftCols(256) << test.q.values().cast<float>(), test.k.values().cast<float>(),
      test.v.values().cast<float>();
  TokenMatrix<float> wanted = fused;
  wanted.middleCols(259, 128) = test.run().values().cast<float>();
  Context cpu;
  attend(cpu, {{fused.leftCols(128), 4}, {fused.middleCols(128, 64), 2}, {fused.middleCols(192, 64), 2}},
         test.angles, {fused.middleCols(259, 128), 4});
  EXPECT_EQ(fused, wanted);

  std::vector<float> memory(75 * 2 * 32);
  const Shape shape = test.k.view().shape();
  const View head_major(memory.data(), shape, Strides::head_major(shape));
  copy(test.k, head_major);
  const Tensor out = test.blank_out();
  attend(cpu, {test.q, head_major, test.v}, test.angles, out);
  EXPECT_TRUE(out == test.run());
}

TEST(Attend, KeepsNoScoreMatrixForAScreenshot) {
  // Scratch follows the keys, and a tile of queries already uses all of it.
  const auto scratch_for = [](Index keys, Index heads) {
    const TokenMatrix<Bf16> x = TokenMatrix<Bf16>::Zero(keys, heads * 80);
    TokenMatrix<Bf16> out(128, heads * 80);
    Context cpu({.threads = 2});
    attend(cpu, {{x.topRows(128), heads}, {x, heads}, {x, heads}},
           mixed_prompt(three_axes(80), keys).angles(), {out, heads},
           {.mask = Mask::sliding({.recent = 300}), .precision = Type::kF32});
    return static_cast<double>(cpu.scratch_bytes());
  };
  EXPECT_LT(scratch_for(10764, 16), 20e6);
  EXPECT_LT(scratch_for(107640, 1), 1.2 * 107640 * 2 * 80 * sizeof(float));
}

TEST(Attend, RefusesBadInputAndWritesNothing) {
  const Case test({.keys = 10});
  const View q = test.q;
  const View k = test.k;
  const View v = test.v;
  const Tensor out = test.blank_out();
  const Tensor wide({10, 1, 578});
  Context cpu;
  const auto call = [&](const Qkv& in, View to, const AttendOptions& options = {}) {
    return [&, in, to, options] { attend(cpu, in, test.angles, to, options); };
  };
  std::vector<float> three(3);
  EXPECT_THAT(call({q.heads({0, 3}), k, v}, out), Refuses("q has 3 heads"));
  EXPECT_THAT(call({q.channels({0, 30}), k, v}, out), Refuses("q has the shape [10, 4, 30]"));
  EXPECT_THAT(call({q, k, v.tokens({0, 9})}, out), Refuses("v has the shape [9, 2, 32]"));
  EXPECT_THAT(call({q, k.tokens({0, 9}), v.tokens({0, 9})}, out), Refuses("angles cover 10"));
  EXPECT_THAT(call({q.channels({0, 16}), k.channels({0, 16}), v}, out), Refuses("rotary table is for 32"));
  EXPECT_THAT(call({wide, wide, wide}, out), Refuses("576"));
  EXPECT_THAT(call({q, k, v}, out.view().tokens({0, 9})), Refuses("out has the shape"));
  EXPECT_THAT(call({q, k, v}, q), Refuses("out overlaps q"));
  EXPECT_THAT(call({q, k, v}, View(out.view().data(), Type::kF32, q.shape(), {32, 32})),
              Refuses("overlaps itself"));
  EXPECT_THAT(call({q, k, v}, out, {.scale = NAN}), Refuses("finite"));
  EXPECT_THAT(call({q, k, v}, out, {.precision = Type::kF16}), Refuses("f16"));
  EXPECT_THAT(call({q, k, v}, out, {.log_sum_exp = three}), Refuses("log_sum_exp has 3"));
  EXPECT_TRUE(out == test.blank_out());
}

}  // namespace
}  // namespace polyrope::testing
