#include <hwy/targets.h>

#include <cmath>
#include <numeric>

#include "vlm/checkpoints.h"
#include "vlm/logits.h"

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

TEST(Logits, SumAsTheirFormulaSays) {
  const Eigen::ArrayXf x = Eigen::ArrayXf::LinSpaced(37, 95, 103);
  on_each_instruction_set(
      [&] { EXPECT_NEAR(vlm::log_sum_exp({x.data(), 37}), std::log(x.cast<double>().exp().sum()), 1e-6); });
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
