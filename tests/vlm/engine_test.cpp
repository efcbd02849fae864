#include "polyrope/vlm/engine.h"

#include <thread>

#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

using namespace std::chrono_literals;
using Parts = std::vector<vlm::Part>;

/// Words with little repetition. The tiny tokenizers make about a token of each letter.
std::string babble(int letters, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::string text;
  while (std::ssize(text) < letters) text += "etaoin shrdlu "[random() % 14];
  return text;
}

struct EngineCase {
  const char* family;
  Type precision;
  Type cache = Type::kBf16;
};

class EngineOf : public ::testing::TestWithParam<EngineCase> {};

INSTANTIATE_TEST_SUITE_P(Tiny, EngineOf,
                         ::testing::Values(EngineCase{"qwen3_vl", Type::kBf16},
                                           EngineCase{"qwen3_5", Type::kInt8},
                                           EngineCase{"qwen2_5_vl", Type::kF32, Type::kF32},
                                           EngineCase{"qwen2_vl", Type::kF32, Type::kInt8},
                                           EngineCase{"idefics3", Type::kInt4}),
                         [](const auto& each) { return each.param.family; });

TEST_P(EngineOf, GivesEachRequestTheBitsThatItGetsAlone) {
  const vlm::Model model = tiny_model(GetParam().family, GetParam().precision);
  const std::string document = babble(700);
  std::vector<std::vector<vlm::Message>> requests{
      {{"user", Parts{wide_image(), "What is it?"}}},
      {{"user", document + "Why?"}},
      {{"user", Parts{wide_image(), "Where is it?"}}},
      {{"user", document + "How so?"}},
      {{"user", Parts{"Look: ", tall_image(), wide_image(), "Which?"}}},
      {{"user", Parts{wide_image(), "What is it?"}}, {"assistant", "A cat."}, {"user", "Sure?"}},
      {{"user", document + "Why?"}}};
  while (requests.size() < 19) requests.push_back({{"user", babble(5, requests.size())}});
  const auto options_of = [](std::size_t index) {
    return vlm::AnswerOptions{.max_tokens = Index(4 + index % 5),
                              .sampling = {.temperature = double(index % 2), .top_p = 0.9, .seed = index}};
  };

  // With no time in a slice, every prompt pauses at every task.
  const vlm::ChatOptions types{.cache_type = GetParam().cache};
  vlm::Engine engine(
      model, {.chat = types, .max_running = 19, .slice = GetParam().precision == Type::kF32 ? 10s : 0s});
  std::vector<vlm::PendingAnswer> pending;
  pending.reserve(requests.size());
  for (std::size_t i = 0; i < requests.size(); ++i)
    pending.push_back(engine.reply(requests[i], options_of(i)));
  Index reused = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    vlm::Chat chat(model, types);
    chat.restart(requests[i]);
    const vlm::Answer alone = chat.reply(options_of(i)), together = pending[i].get();
    EXPECT_EQ(together.ids, alone.ids) << i;
    EXPECT_EQ(together.logprobs, alone.logprobs) << i;
    EXPECT_EQ(together.text, alone.text) << i;
    reused += together.reused_tokens;
  }
  EXPECT_GT(reused, 300);
  EXPECT_EQ(engine.load().running + engine.load().waiting, 0);
}

TEST_P(EngineOf, SharesAPrefixAndAnImageWithLaterRequests) {
  const vlm::Model model = tiny_model(GetParam().family, GetParam().precision);
  const vlm::ChatOptions types{.cache_type = GetParam().cache};
  vlm::Engine engine(model, {.chat = types});
  const auto answer_to = [&](const Parts& question) {
    const vlm::Answer answer = engine.ask(question, {.max_tokens = 3}).get();
    EXPECT_EQ(answer.logprobs, vlm::Chat(model, types).ask(question, {.max_tokens = 3}).logprobs);
    return answer;
  };
  const vlm::Answer first = answer_to({wide_image(), "What is it?"});
  EXPECT_GT(first.encoded_pictures, 0);
  answer_to({"Something else"});
  const vlm::Answer second = answer_to({wide_image(), "Where is it?"});
  EXPECT_GT(second.reused_tokens, first.visual_tokens);
  const vlm::Answer moved = answer_to({"Here: ", wide_image()});
  EXPECT_EQ(moved.reused_tokens, 0);
  EXPECT_EQ(second.encoded_pictures + moved.encoded_pictures, 0);
}

TEST(Engine, GoesOnFromAllOfAConversationsLastPrompt) {
  const CheckpointCopy copy("qwen3_vl");
  copy.write("tokenizer_config.json", R"({"eos_token": "<|im_end|>"})");
  const vlm::Model model = vlm::Model::load(copy.path(), {.precision = Type::kBf16});
  for (const Type cache : {Type::kBf16, Type::kInt8}) {
    vlm::Engine engine(model, {.chat = {.cache_type = cache}});
    std::vector<vlm::Message> messages{{"system", babble(40)}, {"user", "Hi"}};
    Index last_prompt = 0;
    for (int turn = 0; turn < 4; ++turn) {
      const vlm::Answer answer = engine.reply(messages, {.max_tokens = 2}).get();
      vlm::Chat alone(model, {.cache_type = cache});
      alone.restart(messages);
      EXPECT_EQ(answer.logprobs, alone.reply({.max_tokens = 2}).logprobs);
      EXPECT_EQ(answer.reused_tokens, last_prompt);
      last_prompt = std::ssize(answer.prompt_ids);

      const vlm::Answer again = engine.reply(messages, {.max_tokens = 2}).get();
      EXPECT_EQ(std::pair(again.reused_tokens, again.logprobs), std::pair(last_prompt, answer.logprobs));
      messages.insert(messages.end(), {{"assistant", babble(90, turn)}, {"user", babble(40, turn)}});
    }
  }
}

TEST(Engine, KeepsPrefixesWithinItsBudgetAndDropsTheLeastRecentlyUsed) {
  const vlm::Model model = tiny_model("qwen3_vl");
  vlm::Engine engine(model);
  const auto reuses = [&](unsigned text) {
    return engine.ask({babble(20, text)}, {.max_tokens = 1}).get().reused_tokens > 0;
  };
  reuses(1);
  const std::size_t one = engine.load().prefix_bytes;
  EXPECT_TRUE(reuses(1));
  EXPECT_EQ(engine.load().prefix_bytes, one);

  engine = vlm::Engine(model, {.prefix_budget = one * 5 / 2});
  EXPECT_FALSE(reuses(1) || reuses(2));
  EXPECT_TRUE(reuses(1));
  EXPECT_FALSE(reuses(3));
  EXPECT_TRUE(reuses(1));
  EXPECT_FALSE(reuses(2));
  EXPECT_LE(engine.load().prefix_bytes, one * 5 / 2);

  engine = vlm::Engine(model, {.prefix_budget = 0});
  EXPECT_FALSE(reuses(1) || reuses(1));
}

TEST(Engine, AnswersAShortRequestWhileALongOneIsRead) {
  vlm::Engine engine(tiny_model("qwen3_vl"), {.max_running = 2, .slice = 0s});
  std::optional long_one = engine.ask({babble(30000)});
  EXPECT_EQ(engine.ask({"Hi"}, {.max_tokens = 3}).get().ids.size(), 3);
  EXPECT_EQ(engine.load().running, 1);
  const std::size_t before = engine.load().prefix_bytes;

  long_one.reset();
  while (engine.load().running > 0) std::this_thread::yield();
  EXPECT_EQ(engine.load().prefix_bytes, before);  // it was never read to its end
}

TEST(Engine, StreamsStopsAndCancels) {
  const CheckpointCopy endless("qwen3_vl");
  script(endless, "ab");
  std::optional<vlm::Engine> engine(std::in_place, endless.load(), vlm::EngineOptions{.max_running = 1});
  std::string streamed;
  const vlm::Answer cut = engine
                              ->ask({"?"}, {.max_tokens = 30000,
                                            .on_text = [&](std::string_view text) { streamed += text; },
                                            .should_stop = [] { return true; }})
                              .get();
  EXPECT_EQ(cut.text, streamed);
  EXPECT_LT(cut.ids.size(), 30000);
  EXPECT_EQ(engine->ask({"?"}, {.stop = {"bab"}}).get().text, "a");

  bool leaves = false;
  vlm::PendingAnswer first = engine->ask({"?"}, {.max_tokens = 30000, .cancelled = [&] { return leaves; }});
  vlm::PendingAnswer second = engine->ask({"?"}, {.max_tokens = 30000}), third = engine->ask({"?"});
  EXPECT_THAT(first.next().value_or(""), ::testing::StartsWith("ab"));
  EXPECT_EQ(engine->load().waiting, 2);
  leaves = true;
  EXPECT_THROW(first.get(), vlm::Cancelled);
  EXPECT_TRUE(second.next());
  engine.reset();
  EXPECT_THROW(second.get(), vlm::Cancelled);
  EXPECT_THROW(third.get(), vlm::Cancelled);
}

TEST(Engine, RefusesWhatDoesNotFitItsContextAndEndsAnAnswerThere) {
  const CheckpointCopy endless("qwen3_vl");
  script(endless, "ab");
  vlm::Engine engine(endless.load(), {.max_context = 60});
  const vlm::Answer answer = engine.ask({"?"}).get();
  EXPECT_EQ(answer.prompt_ids.size() + answer.ids.size(), 60);
  EXPECT_FALSE(answer.finished);
  EXPECT_THROW(engine.ask({babble(70)}), vlm::PromptTooLong);
  // These are refused before the part that could not be read.
  EXPECT_THROW(engine.ask({babble(100000), cv::Mat()}), vlm::PromptTooLong);
  Parts images(60, wide_image());
  images.emplace_back(cv::Mat());
  EXPECT_THROW(engine.ask(images), vlm::PromptTooLong);
  const vlm::TemplateSource drops_answers{
      "{% for m in messages if m.role == 'user' %}{{ m.content }}{% endfor %}"};
  engine = vlm::Engine(endless.load(), {.chat = {.chat_template = drops_answers}, .max_context = 60});
  EXPECT_NO_THROW(engine.reply({{"user", "A"}, {"assistant", babble(999)}, {"user", "B"}}));
  EXPECT_THAT([&] { engine.reply({}); }, Refuses("no messages"));
  EXPECT_THAT([&] { vlm::Engine(endless.load(), {.max_running = 0}); }, Refuses("max_running is 0"));
}

}  // namespace
}  // namespace polyrope::testing
