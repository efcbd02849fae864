// Reuse of a prefix in Qwen3.5, whose recurrent state cannot be cut back.
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

void expect_logits_of_one_pass(const vlm::Model& model, const vlm::Session& session) {
  vlm::Session fresh(model);
  fresh.read(session.prompt());
  EXPECT_THAT(session.logits(), AllNear(fresh.logits(), 1e-4));
}

TEST(RecurrentState, ASecondTurnGoesOnFromTheFirstAnswersHeader) {
  const vlm::Model model = tiny_model("qwen3_5");
  vlm::Chat chat(model);
  const vlm::Answer first = chat.ask({wide_image(), "What is it?"}, {.max_tokens = 4});
  const vlm::Answer second = chat.ask({"Why?"}, {.max_tokens = 2});
  // The template leaves the thinking block out of the history.
  EXPECT_EQ(model.tokenizer().decode(std::span(first.prompt_ids).subspan(second.reused_tokens)),
            "<think>\n\n</think>\n\n");
  EXPECT_EQ(second.encoded_pictures, 0);
  expect_logits_of_one_pass(model, chat.session());
}

TEST(RecurrentState, ANewConversationKeepsTheSystemTurnAndLearnsWhereItParts) {
  const vlm::Model model = tiny_model("qwen3_5");
  vlm::Chat chat(model, {.system = "Be brief."});
  const auto reused_for = [&](const std::string& question) {
    chat.restart();
    const vlm::Answer answer = chat.ask({"Here is a long text. " + question}, {.max_tokens = 1});
    expect_logits_of_one_pass(model, chat.session());
    return model.tokenizer().decode(std::span(answer.prompt_ids).first(answer.reused_tokens));
  };
  EXPECT_EQ(reused_for("1"), "");
  EXPECT_THAT(reused_for("2"), ::testing::EndsWith("Be brief.<|im_end|>\n<|im_start|>user\n"));
  EXPECT_THAT(reused_for("3"), ::testing::EndsWith("a long text. "));
  EXPECT_THAT(reused_for("3"), ::testing::EndsWith("assistant\n"));
}

TEST(RecurrentState, GoesOnFromATextThatWasReadOrScoredAfter) {
  const vlm::Model model = tiny_model("qwen3_5");
  vlm::Session session(model);
  const auto reused_for = [&](const Ids& ending, Index scored) {
    vlm::Prompt prompt(model.convention());
    prompt.add_tokens(Ids(20, 5));
    prompt.add_tokens(ending);
    const Index reused = session.read(prompt, {.scored = scored}).reused_tokens;
    expect_logits_of_one_pass(model, session);
    return reused;
  };
  reused_for({}, 0);
  EXPECT_EQ(reused_for({1, 2, 3}, 0), 20);
  EXPECT_EQ(reused_for({4, 2, 3}, 0), 20);
  EXPECT_EQ(reused_for({4, 6, 7, 8}, 2), 20);
  EXPECT_EQ(reused_for({4, 6, 9, 9}, 2), 21);
}

TEST(RecurrentState, IsReusedUnderThePresetAndUnderADynamicScalingThatHasNotSetIn) {
  const vlm::Model stock = tiny_model("qwen3_5");
  Convention preset = Convention::load("qwen3.5");  // of 32 layers
  preset.set_head_dim(stock.convention().rotary.head_dim);
  preset.scaling = {.type = Scaling::kDynamicNtk, .factor = 2};
  const vlm::Model model = stock.with_convention(preset);
  vlm::Chat chat(model);
  chat.ask({"What is it?"}, {.max_tokens = 2});
  EXPECT_GT(chat.ask({"Why?"}, {.max_tokens = 2}).reused_tokens, 0);
  expect_logits_of_one_pass(model, chat.session());
}

TEST(RecurrentState, CopiesStayWithinTheBudget) {
  const vlm::Model model = tiny_model("qwen3_5");
  const std::size_t one = vlm::Session(model).state_bytes();
  EXPECT_EQ(vlm::Session(tiny_model("qwen3_vl")).state_bytes(), 0);
  for (const std::size_t copies : {0, 1, 3}) {
    vlm::Chat chat(model, {.state_budget = (copies + 1) * one - 1});
    chat.ask({wide_image(), tall_image(), "What?"}, {.max_tokens = 2});
    for (int turn = 0; turn < 3; ++turn) {
      const vlm::Answer answer = chat.ask({"And?"}, {.max_tokens = 2});
      EXPECT_EQ(answer.reused_tokens > 0, copies > 0);
      EXPECT_EQ(answer.encoded_pictures, 0);
      EXPECT_EQ(chat.session().state_bytes(), (1 + copies) * one);
    }
    expect_logits_of_one_pass(model, chat.session());
  }
}

TEST(RecurrentState, SurvivesAReadThatIsInterruptedBetweenLayers) {
  const vlm::Model model = tiny_model("qwen3_5");
  vlm::Session session(model);
  vlm::Prompt prompt(model.convention());
  prompt.add_tokens(Ids(20, 5));
  session.read(prompt);
  prompt.add_tokens(Ids(1200, 6));  // in several calls of each layer
  const auto interrupt = [](std::string_view, Index, Index) { throw Error("interrupted"); };
  EXPECT_THAT([&] { session.read(prompt, {.progress = interrupt}); }, Refuses("interrupted"));
  EXPECT_EQ(session.fork().read(prompt).reused_tokens, 20);
  EXPECT_EQ(session.read(prompt).reused_tokens, 20);
  expect_logits_of_one_pass(model, session);
}

}  // namespace
}  // namespace polyrope::testing
