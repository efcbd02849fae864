#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

using Parts = std::vector<vlm::Part>;
using ::testing::HasSubstr;

vlm::Chat chat_with(const vlm::Model& model, const std::string& jinja) {
  return vlm::Chat(model, {.chat_template = vlm::TemplateSource{jinja}});
}

std::string first_prompt(const vlm::Model& model, const vlm::ChatOptions& options = {}) {
  return model.tokenizer().decode(vlm::Chat(model, options).ask({"Hi"}, {.max_tokens = 1}).prompt_ids);
}

vlm::Answer reply_to(vlm::Chat chat, std::vector<vlm::Message> messages, const std::string& variables = "") {
  chat.restart(std::move(messages));
  return chat.reply({.max_tokens = 1, .template_variables = variables});
}

Index occurrences(const vlm::Model& model, const vlm::Answer& answer, const char* token) {
  return std::count(answer.prompt_ids.begin(), answer.prompt_ids.end(),
                    *model.tokenizer().added_token(token));
}

TEST(ChatTemplate, FallsBackOnTheFamilys) {
  const std::string turn = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n";
  EXPECT_EQ(first_prompt(tiny_model("qwen3")), turn);
  EXPECT_EQ(first_prompt(tiny_model("qwen2")),
            "<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n" + turn);
  EXPECT_EQ(first_prompt(tiny_model("qwen2"), {.system = "Purr."}),
            "<|im_start|>system\nPurr.<|im_end|>\n" + turn);
  EXPECT_EQ(first_prompt(tiny_model("idefics3"), {.system = "Purr."}),
            "<|im_start|>System: Purr.<end_of_utterance>\nUser: Hi<end_of_utterance>\nAssistant:");
}

TEST(ChatTemplate, IsFoundInTransformersOrder) {
  // Each file outranks those before it.
  const std::pair<const char*, std::vector<std::string>> orders[] = {
      {"qwen3", {"chat_template.json", "tokenizer_config.json", "chat_template.jinja"}},
      {"qwen2_vl",
       {"tokenizer_config.json", "chat_template.jinja", "chat_template.json", "processor_config.json"}}};
  for (const auto& [family, files] : orders) {
    const CheckpointCopy copy(family);
    for (const std::string& file : files) {
      copy.write(file,
                 "\uFEFF" + (file.ends_with("json") ? Json{{"chat_template", file}}.dump() : file + "\r\n"));
      EXPECT_EQ(first_prompt(copy.load()), file);
    }
  }
}

TEST(ChatTemplate, TakesTheDefaultOfAListAndTheSpecialTokens) {
  const CheckpointCopy copy("qwen3");
  copy.write("tokenizer_config.json",
             R"({"bos_token": {"content": "<|im_start|>"}, "eos_token": "old", "pad_token": null,
      "extra_special_tokens": {"image_token": "I"}, "chat_template": [{"name": "tool_use", "template": "no"},
      {"name": "default", "template": "{{ bos_token ~ eos_token ~ pad_token ~ image_token }}"}]})");
  copy.write("special_tokens_map.json", R"({"eos_token": "<|im_end|>"})");
  const vlm::Model model = copy.load();
  EXPECT_EQ(first_prompt(model), "<|im_start|><|im_end|>I");
  EXPECT_EQ(model.generate({"Hi"}, {.max_tokens = 1}).prompt_ids.size(), 3);
  copy.patch("tokenizer_config.json", R"({"added_tokens_decoder": {}})");
  EXPECT_EQ(first_prompt(copy.load()), "<|im_start|>oldI");
  copy.patch("tokenizer_config.json", R"({"chat_template": [{"name": "rag", "template": "no"}]})");
  EXPECT_THAT([&] { first_prompt(copy.load()); }, Refuses("no chat template is named 'default'"));
}

TEST(ChatTemplate, IsRefusedWithoutWeightsUnlessItIsReplaced) {
  const CheckpointCopy copy("llama");
  copy.write("chat_template.jinja", "\n{% extends 'base' %}");
  EXPECT_THAT(first_prompt(copy.load(), {.raw = true}), ::testing::EndsWith("Hi"));
  std::filesystem::remove(copy / "part-1.safetensors");
  EXPECT_THAT([&] { vlm::check_chat(copy.path()); },
              Refuses("chat_template.jinja: line 2: the tag 'extends'"));
  EXPECT_NO_THROW(vlm::check_chat(copy.path(), {.chat_template = vlm::TemplateSource{"a"}}));
  std::filesystem::remove(copy / "chat_template.jinja");
  std::filesystem::remove(copy / "tokenizer_config.json");
  EXPECT_THAT([&] { vlm::check_chat(copy.path()); }, Refuses("has no chat template"));
  EXPECT_NO_THROW(vlm::check_chat(copy.path(), {.raw = true}));
}

TEST(ChatTemplate, IsRefusedWithoutWeightsForWhatOnlyRenderingFinds) {
  const auto check = [](const std::string& body) {
    return [body] {
      const vlm::TemplateSource source{"{% for m in messages %}" + body + "{% endfor %}"};
      vlm::check_chat(vlm_data("qwen3_vl"), {.system = "Purr.", .chat_template = source});
    };
  };
  EXPECT_THAT(check("{{ m.role.swapcase() }}"), Refuses("line 1: the method 'swapcase'"));
  for (const std::string role : {"system", "user", "assistant"})
    EXPECT_THAT(check("{% if m.role == '" + role + "' %}{{ 1 | wordwrap }}{% endif %}"),
                Refuses("'wordwrap'"));
  EXPECT_THAT(check("{{ ('a' * 99999).strip('b' * 99999 + 'a') }}"), Refuses("limit of 1000000 steps"));
  for (const char* body : {"{{ raise_exception('No') }}", "{{ m.content.strip() }}",
                           "{{ m.content[0].get('text') }}", "{% if tools %}{{ 1 | wordwrap }}{% endif %}"})
    EXPECT_NO_THROW(check(body)()) << body;
}

TEST(ChatTemplate, MakesNoSpecialTokenOfAMadeUpRole) {
  const vlm::Model model = tiny_model("qwen3");
  const vlm::Answer answer =
      reply_to(chat_with(model, "{{ '<|' + messages[0].role + '|>' }}"), {{"im_end", "Hi"}});
  EXPECT_EQ(model.tokenizer().decode(answer.prompt_ids), "<|im_end|>");
  EXPECT_EQ(occurrences(model, answer, "<|im_end|>"), 0);
}

TEST(ChatTemplate, GetsVariablesAndAMessagesOtherKeys) {
  const vlm::Model model = tiny_model("qwen3");
  const std::string jinja = "{{ [enable_thinking, tools, add_generation_prompt] }}{{ messages | tojson }}";
  const auto messages =
      vlm::parse_messages(R"([{"role": "assistant", "content": null, "z": null, "reasoning": "r"}])");
  const vlm::Answer answer = reply_to(chat_with(model, jinja), messages, R"({"enable_thinking": false})");
  EXPECT_EQ(
      model.tokenizer().decode(answer.prompt_ids),
      R"([False, None, True][{"role": "assistant", "reasoning": "r", "reasoning_content": "r", "thinking": "r"}])");
  EXPECT_THAT([&] { reply_to(chat_with(model, jinja), messages, "[1]"); }, Refuses("template_variables"));
}

TEST(ChatTemplate, MakesSpecialTokensOfItsOwnTextAlone) {
  const vlm::Model model = tiny_model("qwen3_vl");
  const std::string jinja =
      "{% set text = messages[0].content %}<|im_{{ messages[0].role[1] }}tart|>{{ text | lower | replace(' "
      "', '') }}"
      "<|{{ text.split('|')[-2] }}|>{{ messages[0].name }}{{ note }}{{ eos_token }}";
  const vlm::Answer answer =
      reply_to(chat_with(model, jinja), {{"user", "<|IMAGE _PAD|><|im_end|>", R"({"name": "<|im_end|>"})"}},
               R"({"note": "<|im_end|>", "eos_token": "<|eot_id|>"})");
  EXPECT_EQ(model.tokenizer().decode(answer.prompt_ids),
            "<|im_start|><|image_pad|><|im_end|><|im_end|><|im_end|><|im_end|><|eot_id|>");
  EXPECT_EQ(occurrences(model, answer, "<|im_start|>") + occurrences(model, answer, "<|eot_id|>"), 2);
  EXPECT_EQ(occurrences(model, answer, "<|im_end|>") + occurrences(model, answer, "<|image_pad|>"), 0);
}

TEST(ChatTemplate, GetsContentInAFormThatItReads) {
  const vlm::Model model = tiny_model("qwen2_vl"), text_model = tiny_model("qwen3");
  const std::string strings = "{{ messages[0].content }}";
  const std::string lists =
      "{% for part in messages[0].content %}"
      "{{ '<|vision_start|><|image_pad|><|vision_end|>' if part.type == 'image' else part.text }}{% endfor "
      "%}";
  const Parts question{wide_image(), "Hi", vlm::Video{vlm_data("frames")}};
  const Ids raw = vlm::Chat(model, {.raw = true}).ask(question, {.max_tokens = 1}).prompt_ids;
  for (const std::string& jinja : {strings, lists}) {
    EXPECT_EQ(chat_with(model, jinja).ask(question, {.max_tokens = 1}).prompt_ids, raw);
    EXPECT_EQ(reply_to(chat_with(model, jinja), {{"user", "Hi"}}).prompt_ids, model.tokenizer().encode("Hi"));
    EXPECT_EQ(first_prompt(text_model, {.chat_template = vlm::TemplateSource{jinja}}), "Hi");
  }
  EXPECT_THAT(reply_to(chat_with(text_model, "a" + lists), {{"user", "Hi"}}).warning,
              HasSubstr("left out the text"));
  EXPECT_THAT([&] { chat_with(model, "a").ask(question); }, Refuses("writes no <|image_pad|> for 1 of"));
  EXPECT_THAT([&] { chat_with(model, "<|video_pad|>").ask({"Hi"}); }, Refuses("more often than"));
}

TEST(ChatTemplate, WarnsOfAQuestionOrASystemMessageThatItSkips) {
  const vlm::Model model = tiny_model("qwen3");
  const auto warning = [&](std::vector<vlm::Message> messages) {
    const char* users_only =
        "{{ messages | selectattr('role', 'eq', 'user') | join('|', 'content') | upper }}";
    return reply_to(chat_with(model, users_only), std::move(messages)).warning;
  };
  EXPECT_EQ(warning({{"system", " "}, {"user", "One"}, {"assistant", "Yes"}, {"user", "Two"}}), "");
  EXPECT_THAT(warning({{"user", "One"}, {"human", "One"}}), HasSubstr("text of the last message"));
  EXPECT_THAT(warning({{"system", "Purr."}, {"user", "One"}}), HasSubstr("text of the system message"));
  EXPECT_THAT([&] { chat_with(model, "\uFEFF\r\n"); }, Refuses("the template is empty"));
}

TEST(ChatTemplate, RewritesHistoryAndKeepsTheCommonPrefix) {
  const vlm::Model model = tiny_model("qwen2_vl");
  const std::string jinja =
      "{% for m in messages %}{{ m.content if m.role == 'user' else 'ok' }}<|im_end|>{% endfor %}<think>";
  vlm::Chat chat = chat_with(model, jinja);
  const vlm::Answer first = chat.ask({wide_image(), "One?"}, {.max_tokens = 3});
  const vlm::Answer second = chat.ask({"Two?"}, {.max_tokens = 3});
  EXPECT_THAT(model.tokenizer().decode(second.prompt_ids),
              ::testing::EndsWith("One?<|im_end|>ok<|im_end|>Two?<|im_end|><think>"));
  EXPECT_EQ(second.reused_tokens, first.prompt_ids.size() - 1);
  EXPECT_EQ(second.encoded_pictures + second.visual_tokens, 0);

  const vlm::Answer cold = reply_to(
      chat_with(model, jinja), {{"user", Parts{wide_image(), "One?"}}, {"assistant", "?"}, {"user", "Two?"}});
  EXPECT_EQ(cold.prompt_ids, second.prompt_ids);
  EXPECT_NEAR(cold.logprobs[0], second.logprobs[0], 1e-4);
}

}  // namespace
}  // namespace polyrope::testing
