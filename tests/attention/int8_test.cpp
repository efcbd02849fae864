#include "attention/case.h"
#include "polyrope/cache.h"

namespace polyrope::testing {
namespace {

/// Runs in int8, checks that at least this share of the products did, and returns the error against the
/// oracle.
double int8_error(const Case& test, const Mask& mask, const reference::Sees& sees, double least_share = 1) {
  Context cpu({.threads = 2, .always_onednn = kAlwaysOneDnn});
  const Tensor out = test.blank_out();
  attend(cpu, {test.q, test.k, test.v}, test.angles, out, {.mask = mask, .precision = Type::kInt8});
  EXPECT_GE(share_in(Type::kInt8, cpu), cpu_has(Type::kInt8) ? least_share : 0);
  return reference::error(out.values(), test.expected(sees).out);
}

TEST(Int8Attention, MatchesTheOracleForAnyWidthAndGroup) {
  const Sizes all[] = {
      {.keys = 333, .queries = 150, .heads = 1, .key_heads = 1, .width = 64},
      {.keys = 270, .queries = 40, .heads = 7, .key_heads = 1, .width = 72},
      {.keys = 131, .heads = 2, .width = 80, .type = Type::kBf16},
      {.keys = 97, .heads = 2, .key_heads = 1, .width = 7, .value_width = 3},
      {.keys = 300, .queries = 33, .heads = 6, .key_heads = 1, .width = 256, .value_width = 96}};
  for (const Sizes& sizes : all) {
    const Case test(sizes);
    EXPECT_LT(int8_error(test, Mask::none(), sees_all), kInt8Tolerance) << sizes.width;
    EXPECT_LT(int8_error(test, Mask::causal(), sees_past), kInt8Tolerance) << sizes.width;
    const auto in_window = [](Index slot, Index key) { return key <= slot && (key > slot - 45 || key < 3); };
    EXPECT_LT(int8_error(test, Mask::sliding({.recent = 45, .sinks = 3}), in_window), kInt8Tolerance)
        << sizes.width;
  }
}

TEST(EveryPrecision, TakesALastTileOfAnyHeight) {
  // The last tile's rows pass every count at which the engine or its padding changes.
  for (const Index rest : {1, 2, 3, 4, 5, 9, 10}) {
    const Case test({.keys = 530, .queries = 18 + rest, .heads = 7, .key_heads = 1, .width = 24});
    const reference::Matrix wanted = test.expected(sees_past).out;
    for (const auto& [precision, bound] : {std::pair(Type::kF32, 1e-5), std::pair(Type::kBf16, 1e-2),
                                           std::pair(Type::kInt8, kInt8Tolerance)}) {
      const Tensor out = test.run({.mask = Mask::causal(), .precision = precision});
      EXPECT_LT(reference::error(out.values(), wanted), bound) << rest << " in " << name_of(precision);
    }
  }
}

TEST(Int8Attention, HoldsOnTheKeysAndValuesOfRealModels) {
  const auto sink = [](Index slot, double value) -> Edit {
    return [=](auto& q, auto& k, auto& v) {
      q.col(40).array() += 4;
      k(slot, 40) = 16;
      v.array() += 1;
      v.row(slot) *= value;
    };
  };
  const std::pair<const char*, Edit> edits[] = {
      {"mild outlier channels", [](auto&, auto& k, auto&) { k.middleCols(40, 2) *= 6; }},
      {"rotated outlier channels", [](auto&, auto& k, auto&) { k.middleCols(3, 4) *= 40; }},
      {"outliers in queries too", [](auto& q, auto& k, auto&) { q.col(50) *= 10, k.col(50) *= 10; }},
      {"one sharp query", [](auto& q, auto&, auto&) { q.row(70) *= 12; }},
      {"tiny values", [](auto&, auto&, auto& v) { v *= 1e-20; }},
      {"huge values", [](auto&, auto&, auto& v) { v *= 1e20; }},
      {"a large mean", [](auto&, auto& k, auto&) { k.rightCols(32).array() += 100; }},
      {"a large mean that rotates", [](auto&, auto& k, auto&) { k.array() += 20; }},
      {"a sink with no value", sink(0, 0.01)},
      {"a sink with a value", sink(0, 1)},
      {"a sink in the middle", sink(150, 0)},
      {"one long key", [](auto&, auto& k, auto&) { k.row(0) *= 30; }}};
  for (const auto& [name, edit] : edits) {
    // Scores may be too large for 8 bits, but the values' product, which is half of all, always runs in them.
    EXPECT_LT(int8_error(edited(edit), Mask::causal(), sees_past, 0.5), kInt8Tolerance) << name;
  }
}

TEST(Int8Attention, KeepsEachChannelOfTheValuesBesideAnOutlier) {
  const Case test = edited([](auto&, auto&, auto& v) { v.col(9) *= 100; });
  const reference::Matrix out = test.run({.precision = Type::kInt8}).values(),
                          wanted = test.expected(sees_all).out;
  EXPECT_LT(reference::error(out.col(9), wanted.col(9)), 2 * kInt8Tolerance);
  EXPECT_LT(reference::error(out.rightCols(54), wanted.rightCols(54)), kInt8Tolerance);
}

TEST(Int8Attention, KeepsScoresInBytesDespiteALargeMeanAndMildOutliers) {
  const Case test = edited([](auto&, auto& k, auto&) {
    k.col(40) *= 3;
    k.rightCols(8).array() += 30;
  });
  Eigen::VectorXf exact(200), quantized(200);
  test.run({.log_sum_exp = std::span(exact.data(), 200)});
  test.run({.precision = Type::kInt8, .log_sum_exp = std::span(quantized.data(), 200)});
  // Only the scores reach the log-sum-exp, and any finer type would leave less there.
  const float error = (quantized - exact).cwiseAbs().maxCoeff();
  EXPECT_EQ(error > 2e-3, cpu_has(Type::kInt8)) << error;
  EXPECT_LT(error, 3e-2);
}

TEST(Int8Attention, NeitherSaturatesNorOverflowsWhenAllProductsAgree) {
  // Every code is at its limit, and a query has the signs of half the keys.
  const Case test = edited([](auto& q, auto& k, auto& v) {
    q.setZero();
    k.setZero();
    q.rightCols(32).setConstant(0.5);
    for (Index key = 0; key < k.rows(); ++key) k.row(key).tail(32).setConstant(key % 2 == 0 ? 0.1 : -0.1);
    v.setOnes();
    v(Eigen::seq(1, Eigen::last, 2), Eigen::seq(0, 31)) *= -1;
  });
  EXPECT_LT(int8_error(test, Mask::none(), sees_all), kInt8Tolerance);
}

TEST(Int8Attention, IsNotMovedByHugeOrMissingTokensThatAreHidden) {
  const reference::Matrix wanted = edited([](auto&...) {}).expected(sees_past).out.topRows(150);
  for (const double poison : {1e6, double{NAN}}) {
    const Case test = edited([=](auto&, auto& k, auto& v) {
      k.bottomRows(50).setConstant(poison);
      v.bottomRows(50).setConstant(1e6);
    });
    const Tensor out = test.run({.mask = Mask::causal(), .precision = Type::kInt8});
    EXPECT_LT(reference::error(out.values().topRows(150), wanted), kInt8Tolerance) << poison;
  }
}

TEST(Int8Attention, GivesTheSameBitsOnAnyNumberOfThreads) {
  for (const Index keys : {200, 900}) {
    const Case test({.keys = keys, .queries = 200, .heads = 8, .key_heads = 4});
    const AttendOptions options{.mask = Mask::causal(), .precision = Type::kInt8};
    const Tensor alone = test.run(options, 1);
    for (const int threads : {2, 5}) EXPECT_TRUE(test.run(options, threads) == alone);
  }
}

TEST(Int8Attention, RunsThroughACacheOfAnyTypeAfterAnEdit) {
  const Case test({.keys = 600, .queries = 170, .heads = 2, .key_heads = 1});
  const auto kept = [](Index slot, Index key) { return key <= slot && (key < 5 || key >= 70); };
  const Sequence prompt = mixed_prompt(three_axes(32), 600);
  for (const Type type : {Type::kF32, Type::kBf16, Type::kInt8}) {
    Context cpu({.always_onednn = kAlwaysOneDnn});
    KvCache cache(three_axes(32), {.layers = 1, .heads = 1, .head_dim = 32, .type = type});
    const ConstView k = test.k, v = test.v;
    attend(cpu, {.k = k.tokens({0, 430}), .v = v.tokens({0, 430})}, prompt.angles({0, 430}), cache.layer(0),
           {});
    cache.remove({5, 70});
    const Tensor out = test.blank_out();
    attend(cpu, {test.q, k.tokens({430, 600}), v.tokens({430, 600})}, prompt.angles({430, 600}),
           cache.layer(0), out, {.mask = Mask::causal(), .precision = Type::kInt8});
    EXPECT_EQ(share_in(Type::kInt8, cpu), cpu_has(Type::kInt8) ? 1 : 0);
    EXPECT_LT(reference::error(out.values(), test.expected(kept).out), kInt8Tolerance) << name_of(type);
  }
}

TEST(Int8Attention, StaysOnOneDnnsFastPath) {
  if (!kernels::cpu_features().avx2) GTEST_SKIP() << "oneDNN is given int8 only with AVX2";
  Context cpu({.threads = 1, .always_onednn = true});
  for (const Index width : {64, 72, 80, 128}) {
    const Case test({.keys = 170, .heads = 1, .key_heads = 1, .width = width});
    attend(cpu, {test.q, test.k, test.v}, test.angles, test.blank_out(),
           {.mask = Mask::causal(), .precision = Type::kInt8});
    EXPECT_THAT(cpu.implementation(), ::testing::ContainsRegex("^oneDNN .*(brg|gemm).* int8"));
  }
}

}  // namespace
}  // namespace polyrope::testing
