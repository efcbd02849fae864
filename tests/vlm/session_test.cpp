#include <opencv2/core.hpp>

#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

constexpr TokenId kPlaceholder = 9;

cv::Mat noise(cv::Size size, int seed) {
  cv::Mat pixels(size, CV_8UC3);
  cv::RNG(seed).fill(pixels, cv::RNG::UNIFORM, 0, 256);
  return pixels;
}

/// Two tokens, an image, and two more.
vlm::Prompt around(const vlm::Model& model, const cv::Mat& pixels) {
  vlm::Prompt prompt(model.convention());
  prompt.add_tokens(Ids{1, 2});
  prompt.add_image(kPlaceholder, pixels);
  prompt.add_tokens(Ids{3, 4});
  return prompt;
}

vlm::Prompt counting(const vlm::Model& model, TokenId tokens) {
  vlm::Prompt prompt(model.convention());
  for (TokenId id = 0; id < tokens; ++id) prompt.add_tokens(Ids{id * 7 % 400});
  return prompt;
}

void expect_as_if_fresh(const vlm::Model& model, const vlm::Session& session) {
  vlm::Session fresh(model);
  fresh.read(session.prompt());
  EXPECT_THAT(session.logits(), AllNear(fresh.logits(), 1e-4));
}

TEST(Session, NeverMistakesOneImageForAnother) {
  const vlm::Model model = tiny_model("qwen3_vl");
  const cv::Mat pixels = noise({24, 16}, 1);
  cv::Mat one_level_off = pixels.clone();
  one_level_off.at<cv::Vec3b>(15, 23)[2] ^= 1;
  const cv::Mat same_bytes_upright = pixels.reshape(3, 24), smaller = resample(pixels, {16, 8});

  for (const cv::Mat& other : {one_level_off, same_bytes_upright, smaller}) {
    vlm::Session session(model);
    session.read(around(model, pixels));
    const vlm::Reading reading = session.read(around(model, other));
    EXPECT_EQ(reading.reused_tokens, 2);
    EXPECT_EQ(reading.encoded_pictures, 1);
    expect_as_if_fresh(model, session);
  }
}

TEST(Session, AddingAnImageRedoesNothingBeforeIt) {
  const vlm::Model model = tiny_model("qwen2_5_vl");
  vlm::Session session(model);
  vlm::Prompt prompt = around(model, noise({24, 16}, 1));
  session.read(prompt);
  prompt.add_image(kPlaceholder, noise({16, 24}, 2));
  const vlm::Reading reading = session.read(prompt);
  EXPECT_EQ(reading.reused_tokens, 10);
  EXPECT_EQ(reading.encoded_pictures, 1);
  EXPECT_EQ(session.cache().sequence().coordinates().row(10), Eigen::RowVector3d(7, 7, 7));
  expect_as_if_fresh(model, session);

  prompt.add_image(kPlaceholder, noise({24, 16}, 1));
  EXPECT_EQ(session.read(prompt).encoded_pictures, 0);
  EXPECT_EQ(session.read(prompt).reused_tokens, prompt.tokens() - 1);  // which cuts into an image
  expect_as_if_fresh(model, session);
}

TEST(Session, TheSameFramesAtAnotherPaceAreAnotherPrompt) {
  const vlm::Model model = tiny_model("qwen2_5_vl");
  const std::vector<cv::Mat> frames{noise({16, 8}, 1), noise({16, 8}, 2), noise({16, 8}, 3)};
  vlm::Prompt slow(model.convention()), fast(model.convention());
  slow.add_video(kPlaceholder, frames, 4);
  fast.add_video(kPlaceholder, frames, 1);
  EXPECT_EQ(slow.common_prefix(fast), 2);
}

TEST(Session, ScoresTokensAsDecodingDoes) {
  const vlm::Model model = tiny_model("llama");
  const vlm::Prompt prompt = counting(model, 80);
  const auto scores = vlm::Session(model).read(prompt, {.scored = 79}).scores;
  ASSERT_EQ(scores.size(), 79);

  vlm::Session session(model);
  session.read(counting(model, 1));
  for (Index at = 1; at < 80; ++at) {
    const TokenId id = prompt.ids()[at];
    EXPECT_NEAR(scores[at - 1].log_probability, vlm::log_probability(session.logits(), id), 1e-4);
    EXPECT_EQ(scores[at - 1].greedy, vlm::Sampler({}).choose(session.logits(), {}));
    session.append(id);
  }

  vlm::Prompt greedy = prompt;
  greedy.add_tokens(Ids{vlm::Sampler({}).choose(session.logits(), {})});
  EXPECT_THAT(session.read(greedy, {.scored = 2}).scores,
              ::testing::ElementsAre(::testing::Field(&vlm::TokenScore::likeliest, false),
                                     ::testing::Field(&vlm::TokenScore::likeliest, true)));
}

TEST(Session, TakesTheTypesOfAttentionAndOfTheCacheApart) {
  const vlm::Model model = tiny_model("llama");
  const auto logits_with = [&](const vlm::SessionOptions& options) {
    vlm::Session session(model, options);
    session.read(counting(model, 200));
    EXPECT_EQ(session.cache().options().type, Type::kF32);
    return std::vector(session.logits().begin(), session.logits().end());
  };
  const std::vector<float> exact = logits_with({});
  for (const Type type : {Type::kBf16, Type::kInt8}) {
    EXPECT_THAT(logits_with({.attention_type = type}), AllNear(exact, 0.2));
  }
  EXPECT_THAT([&] { vlm::Session(model, {.attention_type = Type::kF16}); }, Refuses("attention_type is f16"));
}

TEST(Session, DecodesFromQuantizedCachePages) {
  // A page of 256 tokens stays bf16 until 64 more follow it, so three of these four pages become int8.
  const vlm::Model model = tiny_model("llama");
  const auto decoded_with = [&](Type cache_type) {
    vlm::Session session(model, {.cache_type = cache_type});
    session.read(counting(model, 3 * 256 + 100));
    session.append(5);
    return session;
  };
  const vlm::Session f32 = decoded_with(Type::kF32), bf16 = decoded_with(Type::kBf16);
  const vlm::Session int8 = decoded_with(Type::kInt8);
  // Two pages of four at half the size would make 3/4, so only three can get below that.
  EXPECT_LT(int8.cache().bytes(), bf16.cache().bytes() * 3 / 4);
  EXPECT_THAT(int8.logits(), ::testing::Not(AllNear(bf16.logits(), 0)));
  EXPECT_THAT(int8.logits(), AllNear(f32.logits(), 0.2));
}

TEST(Session, ALongPromptGivesTheSameInSeveralPasses) {
  const vlm::Model model = tiny_model("qwen3_vl");
  vlm::Prompt prompt = counting(model, 2040);
  prompt.add_image(kPlaceholder, noise({48, 40}, 1));  // across the end of the first pass
  vlm::Session session(model);
  session.read(prompt);
  prompt.add_tokens(counting(model, 2040).ids());
  session.read(prompt);
  expect_as_if_fresh(model, session);
}

TEST(Session, UnderADynamicScalingALongerPromptLeavesNoTrace) {
  const vlm::Model stock = tiny_model("llama");
  Convention convention = stock.convention();
  convention.trained_length = 8;
  convention.scaling = {.type = Scaling::kDynamicNtk, .factor = 4};
  const vlm::Model model = stock.with_convention(convention);
  vlm::Session session(model);
  session.read(counting(model, 40));
  EXPECT_EQ(session.read(counting(model, 12)).reused_tokens, 0);
  expect_as_if_fresh(model, session);
}

TEST(Session, RecoversFromAnInterruptedRead) {
  const vlm::Model model = tiny_model("qwen2");
  vlm::Session session(model);
  session.read(counting(model, 5));
  const auto interrupt = [](std::string_view, Index done, Index total) {
    if (done == total) throw Error("interrupted");
  };
  EXPECT_THAT([&] { session.read(counting(model, 9), {.progress = interrupt}); }, Refuses("interrupted"));
  EXPECT_THAT([&] { session.append(1); }, Refuses("read() one first"));
  EXPECT_EQ(session.read(counting(model, 9)).reused_tokens, 5);
  EXPECT_THAT([&] { session.append(408); }, Refuses("408 is outside"));
  expect_as_if_fresh(model, session);

  const auto stop_scoring = [](Index, std::span<const float>) { throw Error("interrupted"); };
  EXPECT_THAT([&] { session.read(counting(model, 90), {.scored = 80, .observe_logits = stop_scoring}); },
              Refuses("interrupted"));
  EXPECT_THAT([&] { session.logits(); }, Refuses("read() one first"));
}

}  // namespace
}  // namespace polyrope::testing
