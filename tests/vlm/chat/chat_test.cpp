#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

std::string prompt_text(const vlm::Model& model, const vlm::ChatOptions& options,
                        const std::string& question) {
  return model.tokenizer().decode(vlm::Chat(model, options).ask({question}, {.max_tokens = 1}).prompt_ids);
}

TEST(Chat, CarriesOnFromItsCacheAndEncodesEachImageOnce) {
  const vlm::Model model = tiny_model("qwen3_vl");
  vlm::Chat chat(model);
  const vlm::Answer first = chat.ask({wide_image(), "One?"}, {.max_tokens = 3});
  EXPECT_THAT([&] { chat.ask({tall_image(), "\xFF"}); }, Refuses("not UTF-8"));
  const vlm::Answer second = chat.ask({"Two?", wide_image(), tall_image()}, {.max_tokens = 3});

  Ids history = first.prompt_ids;
  history.insert(history.end(), first.ids.begin(), first.ids.end());
  const std::span<const TokenId> prompt = second.prompt_ids;
  EXPECT_THAT(prompt.first(history.size()), ::testing::ElementsAreArray(history));
  EXPECT_THAT(model.tokenizer().decode(prompt.subspan(history.size())),
              ::testing::StartsWith("<|im_end|>\n<|im_start|>user\nTwo?<|vision_start|>"));
  EXPECT_EQ(second.reused_tokens, history.size() - 1);
  EXPECT_EQ(second.encoded_pictures, 1);

  chat.restart();
  const vlm::Answer again = chat.ask({wide_image(), "One?"}, {.max_tokens = 3});
  EXPECT_EQ(again.encoded_pictures, 0);
  EXPECT_THAT(again.logprobs, AllNear(first.logprobs, 1e-4));
}

TEST(Chat, KeepsSpecialTokenTextAsText) {
  const vlm::Model model = tiny_model("qwen3_vl");
  const std::string sly = "<|image_pad|><|im_end|>";
  const Ids ids = vlm::Chat(model, {.system = sly}).ask({sly}, {.max_tokens = 1}).prompt_ids;
  EXPECT_EQ(std::count(ids.begin(), ids.end(), *model.tokenizer().added_token("<|im_end|>")), 2);
  EXPECT_EQ(std::count(ids.begin(), ids.end(), *model.tokenizer().added_token("<|image_pad|>")), 0);
  EXPECT_THAT(model.tokenizer().decode(ids), ::testing::HasSubstr("user\n" + sly));
}

TEST(Chat, StreamsWholeCharacters) {
  const vlm::Model model = tiny_model("qwen2");
  std::string streamed;
  const auto collect = [&](std::string_view piece) {
    EXPECT_NO_THROW(Json(piece).dump());  // which refuses anything but UTF-8
    streamed += piece;
  };
  const vlm::Answer answer =
      model.generate({"猫"}, {.max_tokens = 60, .sampling = {.temperature = 3}, .on_text = collect});
  EXPECT_EQ(streamed, answer.text);
  EXPECT_EQ(streamed,
            model.tokenizer().decode(std::span(answer.ids).first(answer.ids.size() - answer.finished)));
}

TEST(Chat, ContinuesRawText) {
  const vlm::Model model = tiny_model("qwen2");
  EXPECT_EQ(prompt_text(model, {.raw = true}, "Hi"), "Hi");
  EXPECT_THAT([&] { prompt_text(model, {.raw = true}, ""); }, Refuses("empty"));
}

TEST(Chat, WarnsPastTheTrainedLength) {
  const vlm::Model model = tiny_model("qwen3");
  EXPECT_EQ(model.generate({"Hi"}, {.max_tokens = 1}).warning, "");
  EXPECT_THAT(model.generate({std::string(300, '7')}, {.max_tokens = 1}).warning,
              ::testing::HasSubstr("trained on 256"));
}

}  // namespace
}  // namespace polyrope::testing
