#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

TEST(ChatFile, GoesOnAsTheChatThatWasSaved) {
  const ScratchFolder folder;
  for (const char* family : {"qwen3_vl", "qwen3_5", "idefics3"}) {
    vlm::Chat chat(tiny_model(family, Type::kBf16), {.system = "Be brief."});
    EXPECT_THAT([&] { chat.save(folder / "chat"); }, Refuses("nothing to save"));
    chat.restart({{"user", "Hi <|im_end|>"}, {"assistant", "Yes?", R"({"reasoning_content": "Hm"})"}});
    chat.ask({wide_image(), "é?", tall_image()}, {.max_tokens = 3});
    chat.save(folder / "chat");

    const vlm::Model model = tiny_model(family, Type::kBf16);
    vlm::Chat resumed = vlm::Chat::load(folder / "chat", model);
    const vlm::Answer expected = chat.ask({"Why?"}, {.max_tokens = 3}),
                      answer = resumed.ask({"Why?"}, {.max_tokens = 3});
    EXPECT_EQ(answer.prompt_ids, expected.prompt_ids);
    EXPECT_EQ(answer.logprobs, expected.logprobs);
    EXPECT_EQ(answer.reused_tokens, expected.reused_tokens);
    EXPECT_GE(answer.reused_tokens, resumed.session().prompt().pictures().back().slots.end);
    EXPECT_EQ(answer.encoded_pictures, 0);

    EXPECT_NO_THROW(vlm::Chat::load(folder / "chat", model, {.system = "Be brief."}));
    EXPECT_THAT([&] { vlm::Chat::load(folder / "chat", model, {.system = "No."}); },
                Refuses("another system turn"));
  }
  EXPECT_THAT([&] { vlm::Chat::load(folder / "chat", tiny_model("qwen3_vl")); }, Refuses("another model's"));
  EXPECT_THAT([&] { vlm::Chat::load(vlm_data("wide.png"), tiny_model("qwen3_vl")); }, Refuses("wide.png"));
}

TEST(ChatFile, OfFormat1StillOpens) {
  const vlm::Model model = tiny_model("qwen3_vl");
  vlm::Chat chat(model);  // as the file was made
  chat.ask({wide_image(), "What?"}, {.max_tokens = 2});
  const vlm::Answer answer =
      vlm::Chat::load(vlm_data("format-1.chat"), model).ask({"Why?"}, {.max_tokens = 2});
  EXPECT_EQ(answer.encoded_pictures, 0);
  EXPECT_THAT(answer.logprobs, AllNear(chat.ask({"Why?"}, {.max_tokens = 2}).logprobs, 1e-4));
}

TEST(ChatFile, KeepsAScreenshotThatTheSessionNoLongerHas) {
  const CheckpointCopy copy("qwen3_vl");
  script(copy, R"({"point_2d": [100, 300]})");
  const vlm::Model model = copy.load();
  const Layout layout =
      parse_pages(R"([{"box": [0, 0, 16, 16], "interactive": true, "id": "save", "checked": true},
                                        {"box": [0, 4, 16, 12], "text": "Save", "parent": 0}])",
                  {.size = wide_image().size()})[0];
  vlm::Chat chat(model);
  const vlm::Answer first = chat.ask({vlm::Screenshot{wide_image(), layout}, "?"}, {.max_tokens = 1});
  vlm::Prompt other(model.convention());
  other.add_tokens(Ids{1, 2});
  chat.session().read(other);
  chat.save(copy / "chat");

  const vlm::Answer again = vlm::Chat::load(copy / "chat", model).ask({"Again"}, {.max_tokens = 1});
  EXPECT_EQ(again.encoded_pictures, 1);
  EXPECT_EQ(again.element.value_or(LayoutElement()).id, "save");
  EXPECT_EQ(again.element, first.element);
}

}  // namespace
}  // namespace polyrope::testing
