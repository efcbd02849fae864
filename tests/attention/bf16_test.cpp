#include "attention/case.h"
#include "support/biased_keys.h"

namespace polyrope::testing {
namespace {

Convention unrotated(int head_dim) { return {.rotary = {.head_dim = head_dim, .width = 0}}; }

/// The error that rounding the right answer to bf16 leaves, which no kernel can go below.
double output_rounding(const reference::Matrix& wanted) {
  return reference::error(Tensor(wanted, 1, Type::kBf16).values(), wanted);
}

TEST(Bf16Attention, KeepsTheSmallWeightsBesideASink) {
  for (const double value : {0.0, 0.01, 0.3}) {
    for (const double gap : {10, 12, 14}) {
      const Case test = edited([=](auto& q, auto& k, auto& v) {
        q.col(40).setConstant(8);
        k.col(40).setZero();
        k(0, 40) = gap;
        v.array() += 1;
        v.row(0) *= value;
      });
      const reference::Matrix wanted = test.expected(sees_all).out;
      EXPECT_LT(reference::error(test.run({.precision = Type::kBf16}).values(), wanted), 1e-2)
          << value << " " << gap;
    }
  }
}

TEST(Bf16Attention, IsNotMovedByWhatEarlierCallsLeftBesideNarrowValues) {
  for (const Index queries : {40, 200}) {
    Case test({.keys = 200, .queries = queries, .heads = 1, .key_heads = 1, .width = 64, .value_width = 8});
    reference::Matrix v = test.v.values();
    v.row(150) *= 0.01;
    test.v = Tensor(v, 1);
    const Case wide({.keys = 200, .queries = queries, .heads = 1, .key_heads = 1, .width = 64});
    const AttendOptions options{.precision = Type::kBf16};

    Context used({.threads = 1, .always_onednn = kAlwaysOneDnn});
    attend(used, {wide.q, wide.k, wide.v}, wide.angles, wide.blank_out(), options);
    const Tensor out = test.blank_out();
    attend(used, {test.q, test.k, test.v}, test.angles, out, options);
    EXPECT_TRUE(out == test.run(options, 1)) << queries;
  }
}

TEST(Bf16Attention, DoesNotRoundBf16QueriesOrKeysASecondTime) {
  const kernels::CpuFeatures& cpu = kernels::cpu_features();
  if (!cpu.bf16 && !cpu.emulated_bf16) GTEST_SKIP() << "the run on the emulated kernel covers this";
  Convention convention = unrotated(128);
  convention.rotary.query_gain = {.beta = 0.1, .period = 4};
  for (const double scale : {0.0883, -0.3}) {
    for (const bool sharp_keys : {false, true}) {
      Case test({.keys = 300, .heads = 2, .key_heads = 1, .width = 128, .type = Type::kBf16}, convention);
      Tensor& sharp = sharp_keys ? test.k : test.q;
      sharp = Tensor(50 * sharp.values(), sharp.view().heads(), Type::kBf16);
      reference::Problem problem = test.problem();
      for (Index query = 0; query < 300; ++query) {
        problem.q.row(query) *= 1 + 0.1 * std::log1p(std::floor(test.angles.coordinates()(query, 0) / 4));
      }
      problem.scale = scale;
      const reference::Matrix wanted = reference::attention(problem).out;
      EXPECT_LT(reference::error(test.run({.scale = scale}).values(), wanted), 2 * output_rounding(wanted));
    }
  }
}

TEST(Bf16Attention, TakesAScaleOfZeroAndOneFarBeyondTheRangeOfExp) {
  const Case test({.keys = 300, .queries = 40, .type = Type::kBf16}, unrotated(32));
  for (const double scale : {0.0, 1e9}) {
    reference::Problem problem = test.problem();
    problem.scale = scale;
    problem.sees = reference::causal(40, 300);
    EXPECT_LT(reference::error(test.run({.mask = Mask::causal(), .scale = scale}).values(),
                               reference::attention(problem).out),
              tolerance(Type::kBf16));
  }
}

Case biased_case(Index keys, Index queries, Type type) {
  Case test({.keys = keys, .queries = queries, .heads = 2, .key_heads = 1, .width = 128, .type = type},
            like_qwen2());
  test.q = with_query_bias(test.q);
  test.k = with_key_bias(test.k);
  return test;
}

TEST(Bf16Attention, HoldsOnKeysWithALargeBias) {
  for (const auto& [keys, queries] : {std::pair(600, 600), {64, 64}, {700, 1}, {12, 12}, {5, 5}}) {
    const Case test = biased_case(keys, queries, Type::kBf16);
    const reference::Attention wanted = test.expected(sees_past);
    Eigen::MatrixXf log_sum_exp(2, queries);
    const Tensor out =
        test.run({.mask = Mask::causal(), .log_sum_exp = std::span(log_sum_exp.data(), log_sum_exp.size())});
    EXPECT_LT(reference::error(out.values(), wanted.out), tolerance(Type::kBf16)) << keys;
    EXPECT_LT((log_sum_exp.transpose().cast<double>() - wanted.log_sum_exp).cwiseAbs().maxCoeff(), 0.05)
        << keys;
  }
}

TEST(Bf16Attention, CentresKeysWhoseFirstIsASinkAndUnderAModifier) {
  Case test = biased_case(300, 300, Type::kF32);
  reference::Matrix k = test.k.values();
  k.row(0).setZero();
  test.k = Tensor(k, 1);
  test.q = Tensor(-test.q.values(), 2);  // the bias then raises every score but the first key's
  reference::Problem problem = test.problem();
  problem.bias = [](Index head, Index query, Index key) {
    return -alibi_slope(head, 2) * static_cast<double>(std::abs(query - key));
  };
  const Tensor out = test.run({.precision = Type::kBf16, .alibi = Alibi{}});
  EXPECT_LT(reference::error(out.values(), reference::attention(problem).out), tolerance(Type::kBf16));
}

TEST(Bf16Attention, LetsNoLaterTokenMoveTheCentreOfEarlierKeys) {
  Case test = biased_case(400, 400, Type::kBf16);
  const reference::Matrix before = test.run({.mask = Mask::causal()}).values();
  reference::Matrix k = test.k.values();
  k.bottomRows(143) *= -100;
  test.k = Tensor(k, 1, Type::kBf16);
  EXPECT_EQ(test.run({.mask = Mask::causal()}).values().topRows(257), before.topRows(257));
}

TEST(Bf16Attention, GivesOneDnnZeroPaddingAfterScratchHeldNaN) {
  // The emulated kernel refuses padding that is not zero, and so does oneDNN's wrapper where assertions are
  // on.
  Context cpu({.threads = 1, .always_onednn = kAlwaysOneDnn});
  const Case wide({.keys = 300, .heads = 1, .key_heads = 1, .width = 128, .type = Type::kBf16});
  const Tensor poison = wide.blank_out();
  for (const Index width : {72, 80}) {
    for (const Type precision : {Type::kF32, Type::kBf16, Type::kInt8}) {
      attend(cpu, {poison, poison, poison}, wide.angles, wide.blank_out(), {.precision = precision});
      const Case test({.keys = 300, .heads = 1, .key_heads = 1, .width = width, .type = Type::kBf16});
      const AttendOptions options{.mask = Mask::causal(), .precision = precision};
      const Tensor out = test.blank_out();
      attend(cpu, {test.q, test.k, test.v}, test.angles, out, options);
      EXPECT_TRUE(out == test.run(options)) << width << " in " << name_of(precision);
    }
  }
}

}  // namespace
}  // namespace polyrope::testing
