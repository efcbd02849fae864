#include <hwy/targets.h>

#include <cmath>
#include <numeric>

#include "vlm/checkpoints.h"
#include "vlm/layers/elementwise.h"

namespace polyrope::testing {
namespace {

template <class Check>
void on_each_instruction_set(const Check& check) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Elementwise, ActivationsFollowTheirFormulas) {
  using vlm::Activation;
  const std::pair<Activation, double (*)(double)> formulas[] = {
      {Activation::kSilu, [](double x) { return x / (1 + std::exp(-x)); }},
      {Activation::kQuickGelu, [](double x) { return x / (1 + std::exp(-1.702 * x)); }},
      {Activation::kTanhGelu,
       [](double x) { return x / 2 * (1 + std::tanh(std::sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))); }},
      {Activation::kGelu, [](double x) { return x / 2 * (1 + std::erf(x / std::sqrt(2))); }},
  };
  std::vector<float> inputs{-1e4F, 1e4F};
  for (int step = -200; step <= 200; ++step) inputs.push_back(0.05F * step);
  on_each_instruction_set([&] {
    for (const auto& formula : formulas) {
      std::vector<float> outputs = inputs;
      vlm::activate_row(formula.first, outputs, nullptr);
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        ASSERT_NEAR(outputs[i], formula.second(inputs[i]), 1e-6 * std::max(1.0F, std::abs(inputs[i])))
            << inputs[i];
      }
    }
  });
}

TEST(Elementwise, NormsAndSumsFollowTheirFormulas) {
  const Eigen::ArrayXf x = Eigen::ArrayXf::LinSpaced(37, 95, 103), weight = x.sin(), bias = x.cos();
  const Eigen::ArrayXd exact = x.cast<double>(), centred = exact - exact.mean();
  const Eigen::ArrayXd rms = weight.cast<double>() * exact / std::sqrt(exact.square().mean() + 0.5);
  const Eigen::ArrayXd layer =
      weight.cast<double>() * centred / std::sqrt(centred.square().mean() + 0.5) + bias.cast<double>();
  on_each_instruction_set([&] {
    const std::span<const float> row(x.data(), x.size());
    std::vector<float> out(row.size());
    vlm::normalise_row(row, weight.data(), nullptr, 0.5F, out.data());
    EXPECT_THAT(out, AllNear(rms, 1e-6));
    vlm::normalise_row(row, weight.data(), bias.data(), 0.5F, out.data());
    EXPECT_THAT(out, AllNear(layer, 1e-5));
    EXPECT_NEAR(vlm::log_sum_exp(row), std::log(exact.exp().sum()), 1e-6);
  });
}

/// How often each token is chosen, of four with the probabilities 0.1, 0.4, 0.2 and 0.3.
std::vector<double> frequencies(const vlm::Sampling& sampling, const Ids& earlier = {}) {
  const std::vector<float> logits{std::log(0.1F), std::log(0.4F), std::log(0.2F), std::log(0.3F)};
  constexpr int kDraws = 20'000;
  vlm::Sampler sampler(sampling);
  std::vector<double> shares(4);
  for (int draw = 0; draw < kDraws; ++draw) shares[sampler.choose(logits, earlier)] += 1.0 / kDraws;
  return shares;
}

TEST(Sampler, DrawsFromTheDistributionAskedFor) {
  using Shares = std::array<double, 4>;
  const std::pair<vlm::Sampling, Shares> cases[] = {
      {{}, {0, 1, 0, 0}},
      {{.temperature = 1}, {0.1, 0.4, 0.2, 0.3}},
      {{.temperature = 0.5}, {1 / 30.0, 16 / 30.0, 4 / 30.0, 9 / 30.0}},
      {{.temperature = 1, .top_k = 3}, {0, 4 / 9.0, 2 / 9.0, 3 / 9.0}},
      {{.temperature = 1, .top_p = 0.6}, {0, 4 / 7.0, 0, 3 / 7.0}},
      {{.temperature = 1, .top_k = 2, .top_p = 0.5}, {0, 1, 0, 0}},
  };
  for (const auto& [sampling, shares] : cases) EXPECT_THAT(frequencies(sampling), AllNear(shares, 0.012));
  // Penalised once, however often it occurred: 0.4^2 = 0.16.
  EXPECT_THAT(frequencies({.temperature = 1, .repetition_penalty = 2}, {1, 1}),
              AllNear(Shares{10 / 76.0, 16 / 76.0, 20 / 76.0, 30 / 76.0}, 0.012));
}

TEST(Sampler, FollowsItsSeedAndRefusesNonsense) {
  EXPECT_EQ(frequencies({.temperature = 1, .seed = 5}), frequencies({.temperature = 1, .seed = 5}));
  EXPECT_NE(frequencies({.temperature = 1, .seed = 5}), frequencies({.temperature = 1, .seed = 6}));
  EXPECT_THAT([] { vlm::Sampler({.temperature = -1}); }, Refuses("temperature is -1"));
  EXPECT_THAT([] { vlm::Sampler({.top_p = 0}); }, Refuses("top_p is 0"));
  std::vector<float> damaged(40);
  damaged[3] = NAN;
  EXPECT_THAT([&] { vlm::Sampler({}).choose(damaged, {}); }, Refuses("not finite"));
}

}  // namespace
}  // namespace polyrope::testing
