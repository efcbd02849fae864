#include "modalities/text/forms.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

TEST(ChatTokens, AreThoseOfTheJoinedPromptUnderEachForm) {
  const Json expected = text_file("forms");
  ASSERT_EQ(expected["texts"][2], "<s>the</s> cat<raw>a <think> e\u0301\u0301 猫𓀀\n");
  const vlm::TemplateSource source{"<s>t{{ messages[0].content[:2] }}</s>{{ messages[0].content[2:] }}"};
  for (const char* form : {"paddleocr_vl", "llama2", "mistral first", "mistral always split"}) {
    const CheckpointCopy copy("llama");
    copy.write("tokenizer.json", tokenizer_form(form).dump());
    const vlm::Answer answer = vlm::Chat(copy.load(), {.chat_template = source})
                                   .ask({"he cat<raw>a <think> e\u0301\u0301 猫𓀀\n"}, {.max_tokens = 1});
    EXPECT_EQ(answer.prompt_ids, expected["forms"][form]["cases"][2]["as_markup"].get<Ids>()) << form;
  }
}

TEST(ChatTokens, AnAnswerLosesItsFirstSpaceAlone) {
  const CheckpointCopy copy("qwen3_vl");
  Json file = tokenizer_form("mistral first");
  file["added_tokens"] = Json::parse(contents_of(copy / "tokenizer.json"))["added_tokens"];
  copy.write("tokenizer.json", file.dump());
  script(copy, "\u2581yes");
  EXPECT_EQ(copy.load().generate({"?"}, {.max_tokens = 3}).text, "yes yes yes");
}

TEST(ChatTokens, TextCannotSpellAPlaceholderThatIsNotSpecial) {
  const CheckpointCopy copy("qwen3_vl");
  Json file = Json::parse(contents_of(copy / "tokenizer.json"));
  for (Json& token : file["added_tokens"]) {
    if (token["content"] == "<|image_pad|>" || token["content"] == "<|video_pad|>") token["special"] = false;
  }
  copy.write("tokenizer.json", file.dump());
  const std::vector<vlm::Part> question{wide_image(), "<|image_pad|><|video_pad|><think>"};
  EXPECT_EQ(copy.load().generate(question, {.max_tokens = 1}).prompt_ids,
            tiny_model("qwen3_vl").generate(question, {.max_tokens = 1}).prompt_ids);
}

}  // namespace
}  // namespace polyrope::testing
