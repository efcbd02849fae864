#include <cmath>
#include <numeric>
#include <random>

#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

/// Each token's probability, one filter after another in double: vLLM's penalties, then transformers'
/// filters.
Eigen::ArrayXd oracle_probabilities(const vlm::Sampling& sampling, const std::vector<float>& logits,
                                    const Ids& earlier, const Ids& generated) {
  const Index size = std::ssize(logits);
  Eigen::ArrayXd p(size);
  for (TokenId id = 0; id < size; ++id) {
    double logit = logits[id];
    if (std::ranges::contains(earlier, id))
      logit *= logit > 0 ? 1 / sampling.repetition_penalty : sampling.repetition_penalty;
    const auto count = static_cast<double>(std::ranges::count(generated, id));
    logit -= count * sampling.frequency_penalty + (count > 0 ? sampling.presence_penalty : 0);
    p[id] = std::exp(logit / sampling.temperature);
  }
  const auto keep = [&](const auto& stays) {
    p /= p.sum();
    p = p.unaryExpr([&](double each) { return stays(each) ? each : 0; }).eval();
  };
  keep([&](double each) { return sampling.top_k == 0 || (p > each).count() < sampling.top_k; });
  keep([&](double each) { return (p > each).select(p, 0).sum() < sampling.top_p; });
  keep([&](double each) { return each >= sampling.min_p * p.maxCoeff(); });
  return p / p.sum();
}

TEST(Sampler, PenalizesAndFiltersAsTheOracleDoes) {
  constexpr int kTokens = 10, kDraws = 4000;
  const Ids generated{2, 5, 2, 2, 7}, earlier{0, 1, 1, 2, 5, 2, 2, 7};
  std::mt19937 random(3);
  const auto pick = [&](std::initializer_list<double> values) {
    return values.begin()[random() % values.size()];
  };
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    std::vector<float> logits(kTokens);
    for (float& logit : logits) logit = static_cast<float>(random()) * 0x1p-30F - 2;
    vlm::Sampling sampling{.temperature = pick({0.6, 1, 2}),
                           .top_k = static_cast<Index>(pick({0, 6})),
                           .top_p = pick({1, 0.7}),
                           .repetition_penalty = pick({1, 1.5}),
                           .seed = random(),
                           .presence_penalty = pick({0, 1.5, -1}),
                           .frequency_penalty = pick({0, 0.4, -0.3}),
                           .min_p = pick({0, 0.15, 0.4, 1})};
    const Eigen::ArrayXd expected = oracle_probabilities(sampling, logits, earlier, generated);
    vlm::Sampler sampler(sampling);
    Eigen::ArrayXd shares = Eigen::ArrayXd::Zero(kTokens);
    for (int draw = 0; draw < kDraws; ++draw)
      shares[sampler.choose(logits, earlier, generated)] += 1.0 / kDraws;
    // Five standard deviations, which is zero for a token that is filtered out.
    const Eigen::ArrayXd tolerance = 5 * (expected * (1 - expected) / kDraws).sqrt() + 1e-9;
    EXPECT_TRUE(((shares - expected).abs() <= tolerance).all()) << shares.transpose() << "\n"
                                                                << expected.transpose();

    sampling.temperature = 0;
    EXPECT_EQ(expected[vlm::Sampler(sampling).choose(logits, earlier, generated)], expected.maxCoeff());
  }
}

TEST(Sampler, RefusesPenaltiesAndMinPOutOfRange) {
  EXPECT_THAT([] { vlm::Sampler({.presence_penalty = 2.5}); }, Refuses("presence_penalty is 2.5"));
  EXPECT_THAT([] { vlm::Sampler({.frequency_penalty = NAN}); }, Refuses("frequency_penalty is nan"));
  EXPECT_THAT([] { vlm::Sampler({.min_p = 1.5}); }, Refuses("min_p is 1.5"));
  const std::vector<float> logits(4);
  EXPECT_THAT([&] { vlm::Sampler({.presence_penalty = 1}).choose(logits, {}, Ids{4}); },
              Refuses("id 4 has no logit"));
}

TEST(Generation, PenalizesTheAnswerAndNotThePrompt) {
  const CheckpointCopy copy("qwen3_vl");
  script(copy, "yes");  // all logits tie
  const vlm::Answer answer =
      copy.load().generate({"yes"}, {.max_tokens = 3, .sampling = {.presence_penalty = 1}});
  EXPECT_THAT(answer.prompt_ids, ::testing::Contains(0));
  EXPECT_EQ(answer.ids, (Ids{0, 1, 2}));
}

TEST(Generation, TakesTheCheckpointsPenaltiesAndMinP) {
  const CheckpointCopy copy("qwen2");
  copy.write("generation_config.json",
             R"({"do_sample": true, "presence_penalty": 1.5, "frequency_penalty": 0.25, "min_p": 0.05})");
  EXPECT_THAT(copy.load().sampling(), ::testing::FieldsAre(1, 50, 1, 1, 0, 1.5, 0.25, 0.05));
  copy.patch("generation_config.json", R"({"top_k": 1})");
  EXPECT_THAT(copy.load().sampling(), ::testing::FieldsAre(0, 0, 1, 1, 0, 1.5, 0.25, 0));
  copy.patch("generation_config.json", R"({"min_p": "low"})");
  EXPECT_THAT([&] { copy.load(); }, Refuses("min_p"));
}

TEST(Generation, StopsAtTheTokenizersEndToken) {
  const CheckpointCopy copy("qwen3_vl");
  script(copy, "<end>");
  const auto finishes = [&](const std::string& config) {
    copy.write("tokenizer_config.json", config);
    return copy.load().generate({"?"}, {.max_tokens = 2}).finished;
  };
  EXPECT_FALSE(finishes(R"({"eos_token": null})"));
  EXPECT_TRUE(finishes(R"({"eos_token": "<end>"})"));
  EXPECT_TRUE(finishes(R"({"eos_token": {"__type": "AddedToken", "content": "<end>"}})"));
}

}  // namespace
}  // namespace polyrope::testing
