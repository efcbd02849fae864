#include "polyrope/delta_net.h"

#include <gmock/gmock.h>

#include <random>

#include "support/refusal.h"

namespace polyrope::testing {
namespace {

struct DeltaNetCase {
  DeltaNetCase(DeltaNet shape, Index taps, Index tokens) : layer(shape) {
    std::mt19937 random(tokens);
    const auto noise = [&](Index rows, Index columns) -> TokenMatrix<> {
      return TokenMatrix<>::NullaryExpr(rows, columns,
                                        [&] { return std::normal_distribution<float>()(random); });
    };
    filter = noise(taps, layer.channels());
    a_log = noise(1, layer.value_heads).array() - 2;
    dt_bias = noise(1, layer.value_heads);
    norm = noise(1, layer.value_dim);
    qkv = noise(tokens, layer.channels());
    z = noise(tokens, layer.value_heads * layer.value_dim);
    b = noise(tokens, layer.value_heads);
    a = 3 * noise(tokens, layer.value_heads);
    const auto all = [](const TokenMatrix<>& x) { return std::span(x.data(), x.size()); };
    layer.filter = {filter, 1};
    layer.a_log = all(a_log);
    layer.dt_bias = all(dt_bias);
    layer.norm = {.weight = all(norm), .epsilon = 1e-3F};
  }

  DeltaNetInputs inputs(Span tokens) const {
    const auto part = [&](const TokenMatrix<>& x) { return ConstView(x, 1).tokens(tokens); };
    return {part(qkv), part(z), part(b), part(a)};
  }

  /// In calls that end at `ends`, and then a last one.
  TokenMatrix<> run(int threads, std::vector<Index> ends = {}) const {
    Context cpu({.threads = threads});
    std::vector<float> state(layer.state_floats());
    TokenMatrix<> out(z.rows(), z.cols());
    ends.push_back(z.rows());
    for (Index begin = 0; const Index end : ends) {
      const Span tokens{std::exchange(begin, end), end};
      gated_delta_net(cpu, layer, inputs(tokens), state, View(out, layer.value_heads).tokens(tokens));
    }
    return out;
  }

  /// The definition, in double precision.
  Eigen::MatrixXd oracle() const {
    const auto silu = [](double x) { return x / (1 + std::exp(-x)); };
    const Index dk = layer.key_dim, dv = layer.value_dim, keys = layer.key_heads * dk;
    Eigen::MatrixXd out(z.rows(), z.cols());
    std::vector<Eigen::MatrixXd> states(layer.value_heads, Eigen::MatrixXd::Zero(dk, dv));
    for (Index t = 0; t < z.rows(); ++t) {
      Eigen::VectorXd x = Eigen::VectorXd::Zero(layer.channels());
      for (Index back = 0; back < filter.rows() && back <= t; ++back)
        x += filter.row(filter.rows() - 1 - back)
                 .cast<double>()
                 .cwiseProduct(qkv.row(t - back).cast<double>());
      x = x.unaryExpr(silu);
      for (Index head = 0; head < layer.value_heads; ++head) {
        const Index first = head * layer.key_heads / layer.value_heads * dk;
        Eigen::VectorXd q = x.segment(first, dk), k = x.segment(keys + first, dk);
        q /= std::sqrt((q.squaredNorm() + 1e-6) * dk);
        k /= std::sqrt(k.squaredNorm() + 1e-6);
        Eigen::MatrixXd& s = states[head];
        s *= std::pow(1 + std::exp(double{a(t, head)} + dt_bias(0, head)), -std::exp(double{a_log(0, head)}));
        const Eigen::VectorXd error = x.segment(2 * keys + head * dv, dv) - s.transpose() * k;
        s += k * error.transpose() / (1 + std::exp(-double{b(t, head)}));
        const Eigen::VectorXd o = s.transpose() * q;
        for (Index i = 0; i < dv; ++i) {
          out(t, head * dv + i) =
              o[i] / std::sqrt(o.squaredNorm() / dv + 1e-3) * norm(0, i) * silu(z(t, head * dv + i));
        }
      }
    }
    return out;
  }

  DeltaNet layer;
  TokenMatrix<> filter, a_log, dt_bias, norm, qkv, z, b, a;
};

TEST(DeltaNet, MatchesTheOracle) {
  for (const auto& [shape, taps, tokens] : {std::tuple(DeltaNet{1, 2, 128, 128}, 4, 9),
                                            {DeltaNet{2, 6, 13, 37}, 3, 140},
                                            {DeltaNet{3, 3, 16, 5}, 1, 7}}) {
    const DeltaNetCase each(shape, taps, tokens);
    const Eigen::MatrixXd expected = each.oracle();
    EXPECT_LT((each.run(2).cast<double>() - expected).norm(), 1e-5 * expected.norm()) << tokens;
  }
}

TEST(DeltaNet, GivesTheSameBitsInAnyChunksAndOnAnyThreads) {
  const DeltaNetCase each({2, 4, 24, 40}, 4, 100);
  EXPECT_EQ(each.run(1), each.run(3, {1, 2, 2, 4, 71, 72}));
}

TEST(DeltaNet, RefusesWhatDoesNotFitAndKeepsItsState) {
  DeltaNetCase each({2, 4, 8, 8}, 4, 3);
  Context cpu;
  std::vector<float> state(each.layer.state_floats());
  TokenMatrix<> out(3, 32);
  const auto run = [&](Span tokens, std::span<float> memory) {
    return [&, tokens, memory] { gated_delta_net(cpu, each.layer, each.inputs(tokens), memory, {out, 4}); };
  };
  EXPECT_THAT(run({0, 2}, state), Refuses("out"));
  EXPECT_THAT(run({0, 3}, std::span(state).subspan(1)), Refuses("the state has"));
  each.layer.key_heads = 3;
  EXPECT_THAT(run({0, 3}, state), Refuses("4 value heads cannot share 3 key heads"));
  EXPECT_THAT(state, ::testing::Each(0));
}

}  // namespace
}  // namespace polyrope::testing
