#include "vlm/chat/stop_strings.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

TEST(StopStrings, PassOnAllBeforeTheFirstStopHoweverTheTextIsCut) {
  std::mt19937 random(3);
  const auto letters = [&](std::size_t count) {
    std::string text;
    while (count-- > 0) text += std::array{"a", "b", "é"}[random() % 3];
    return text;
  };
  for (int round = 0; round < 500; ++round) {
    const std::string stop = letters(1 + random() % 4);
    vlm::StopStrings stops({stop, "never"});
    std::string whole, passed;
    for (int piece = 0; piece < 6; ++piece) {
      const std::string text = letters(random() % 4);
      whole += text;
      passed += stops.push(text);
      ASSERT_TRUE(whole.contains(stop) || stop.starts_with(whole.substr(passed.size())));
    }
    ASSERT_EQ(passed + stops.finish(), whole.substr(0, whole.find(stop)));
    ASSERT_EQ(stops.found(), whole.contains(stop) ? stop : "");
  }
  EXPECT_THAT([] { vlm::StopStrings({""}); }, Refuses("is empty"));
  EXPECT_THAT([] { vlm::StopStrings({"\xC3"}); }, Refuses("UTF-8"));
}

TEST(StopStrings, EndAnAnswerAndStayOutOfTheConversation) {
  const CheckpointCopy copy("qwen3_vl");
  script(copy, "xy z");
  const vlm::Model model = copy.load();
  vlm::Chat chat(model);
  std::string streamed;
  const vlm::Answer answer =
      chat.ask({"?"}, {.on_text = [&](std::string_view text) { streamed += text; }, .stop = {" zx"}});
  EXPECT_EQ(std::tuple(answer.text, streamed, answer.stop_string), std::tuple("xy", "xy", " zx"));
  EXPECT_TRUE(answer.finished);
  EXPECT_EQ(answer.ids.size(), 2);

  const vlm::Answer next = chat.ask({"?"}, {.max_tokens = 1, .stop = {" zx"}});
  EXPECT_EQ(next.text, "xy z");  // what was held back
  EXPECT_FALSE(next.finished);
  EXPECT_THAT(model.tokenizer().decode(next.prompt_ids), ::testing::HasSubstr("assistant\nxy<|im_end|>"));
}

TEST(Cancelling, LeavesTheConversationAsItWas) {
  const vlm::Model model = tiny_model("qwen3_5");
  vlm::Chat chat(model), undisturbed(model);
  for (vlm::Chat* each : {&chat, &undisturbed}) each->ask({"Hello"}, {.max_tokens = 2});
  const ScratchFolder folder;
  chat.save(folder / "before");
  const std::vector<vlm::Part> question{wide_image(), "What?"};
  std::optional<vlm::Answer> answer;
  int patience = 0;
  for (; !answer; ++patience) {
    try {
      int left = patience;
      answer = chat.ask(question, {.max_tokens = 3, .cancelled = [&] { return left-- == 0; }});
    } catch (const vlm::Cancelled&) {
      chat.save(folder / "after");
      ASSERT_EQ(contents_of(folder / "after"), contents_of(folder / "before")) << patience;
    }
  }
  EXPECT_GT(patience, 4);
  EXPECT_THAT(answer->logprobs, AllNear(undisturbed.ask(question, {.max_tokens = 3}).logprobs, 1e-4));
}

}  // namespace
}  // namespace polyrope::testing
