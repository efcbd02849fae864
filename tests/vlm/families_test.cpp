// What must hold for every family that takes images.
#include "polyrope/safetensors.h"
#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

class EachFamily : public ::testing::TestWithParam<const char*> {
 protected:
  /// Text, an image, and text that is longer than a chunk of the recurrent kernel.
  vlm::Prompt long_prompt() const {
    vlm::Chat chat(model_);
    chat.ask({"Look: ", wide_image(), std::string(90, '?')}, {.max_tokens = 1});
    return chat.session().prompt();
  }

  std::vector<float> in_one_pass(const vlm::Prompt& prompt) const {
    vlm::Session session(model_);
    session.read(prompt);
    return {session.logits().begin(), session.logits().end()};
  }

  const vlm::Model model_ = tiny_model(GetParam());
};

INSTANTIATE_TEST_SUITE_P(Tiny, EachFamily,
                         ::testing::Values("qwen2_5_vl", "qwen3_5", "paddleocr_vl", "glm_ocr"),
                         [](const auto& each) { return each.param; });

TEST_P(EachFamily, ReadsInChunksWhatItReadsInOnePass) {
  vlm::Prompt prompt = long_prompt();
  vlm::Session session(model_);
  session.read(prompt);
  for (const int chunk : {1, 2, 70, 3}) {
    const Index before = prompt.tokens();
    prompt.add_tokens(Ids(chunk, 40 + chunk));
    const vlm::Reading reading = session.read(prompt);
    EXPECT_EQ(reading.reused_tokens, before);
    EXPECT_EQ(reading.encoded_pictures, 0);
  }
  session.append(7);
  EXPECT_THAT(session.logits(), AllNear(in_one_pass(session.prompt()), 1e-4));
}

TEST_P(EachFamily, AnswersASecondQuestionAboutAnImageWithoutReadingItAgain) {
  vlm::Chat chat(model_);
  chat.ask({wide_image(), "What is it?"}, {.max_tokens = 3});
  const Index image_end = chat.session().prompt().pictures()[0].slots.end;
  chat.restart();
  const vlm::Answer second = chat.ask({wide_image(), "Where is it?"}, {.max_tokens = 3});
  EXPECT_GE(second.reused_tokens, image_end);
  EXPECT_EQ(second.encoded_pictures, 0);
  EXPECT_THAT(second.logprobs,
              AllNear(model_.generate({wide_image(), "Where is it?"}, {.max_tokens = 3}).logprobs, 1e-4));
}

TEST_P(EachFamily, GoesOnFromAForkAndFromAFile) {
  const vlm::Prompt prompt = long_prompt();
  const ScratchFolder folder;
  vlm::Session session(model_);
  session.read(prompt);
  session.append(5);
  session.save(folder / "saved");
  const std::vector<float> saved(session.logits().begin(), session.logits().end());
  vlm::Session others[] = {session.fork(), vlm::Session::load(folder / "saved", tiny_model(GetParam()))};
  session.append(6);
  for (vlm::Session& other : others) {
    EXPECT_THAT(other.logits(), AllNear(saved, 0));
    other.append(6);
    EXPECT_THAT(other.logits(), AllNear(session.logits(), 0));
    const vlm::Reading again = other.read(prompt);
    EXPECT_GT(again.reused_tokens, prompt.pictures()[0].slots.end);
    EXPECT_THAT(other.logits(), AllNear(in_one_pass(prompt), 1e-4));
    EXPECT_EQ(other.read(prompt, {.scored = prompt.tokens() - 1}).encoded_pictures, 0);
    EXPECT_THAT(other.logits(), AllNear(in_one_pass(prompt), 1e-4));
  }
  session.append(7);
  EXPECT_THAT(session.logits(), AllNear(in_one_pass(session.prompt()), 1e-4));
}

TEST_P(EachFamily, AnswersAboutPackedCropsAsAboutEachAlone) {
  const cv::Mat flat(24, 32, CV_8UC3, cv::Scalar(200, 100, 50));  // whose patches are merged
  const std::vector<std::vector<vlm::Part>> questions{
      {wide_image(), "A"},
      {flat, "B"},
      {"C"},
      {tall_image(), wide_image()(cv::Rect(3, 2, 20, 17)), "D"},
      {wide_image(), "E"}};
  int encoder_steps = 0;
  const vlm::AnswerOptions options{.max_tokens = 2, .merge_patches = true};
  vlm::AnswerOptions counted = options;
  counted.progress = [&](std::string_view step, Index, Index) { encoder_steps += step == "encoding images"; };
  const std::vector<vlm::Answer> answers = vlm::Chat(model_).ask_each(questions, counted);
  EXPECT_LE(encoder_steps, 3);  // the blocks of one pass
  EXPECT_THAT([&] { vlm::Chat(model_).ask_each({{"A"}, {}}); }, Refuses("question 2: the question is empty"));
  ASSERT_EQ(answers.size(), questions.size());
  for (std::size_t i = 0; i < answers.size(); ++i) {
    const vlm::Answer alone = model_.generate(questions[i], options);
    EXPECT_EQ(answers[i].prompt_ids, alone.prompt_ids);
    EXPECT_EQ(answers[i].encoder_rows, alone.encoder_rows);
    EXPECT_THAT(answers[i].logprobs, AllNear(alone.logprobs, 1e-4));
  }
}

TEST_P(EachFamily, RunsInEveryPrecision) {
  const vlm::Prompt prompt = long_prompt();
  const std::vector<float> exact = in_one_pass(prompt);
  const auto all = [](std::span<const float> logits) {
    return Eigen::VectorXf::Map(logits.data(), std::ssize(logits));
  };
  for (const auto& [weights, attention, error] : {std::tuple(Type::kBf16, Type::kBf16, 0.03),
                                                  {Type::kInt8, Type::kInt8, 0.15},
                                                  {Type::kInt4, Type::kInt8, 0.6}}) {
    vlm::Session session(tiny_model(GetParam(), weights),
                         {.attention_type = attention, .cache_type = attention});
    session.read(prompt);
    EXPECT_LT((all(session.logits()) - all(exact)).norm(), error * all(exact).norm()) << name_of(weights);
  }
}

/// Rewrites a checkpoint's tensors. `change` may rename one or give it other values, and an empty name drops
/// it.
void change_tensors(const CheckpointCopy& copy,
                    const std::function<void(std::string&, StoredTensor&)>& change) {
  const Safetensors file(copy / "model.safetensors");
  std::map<std::string, StoredTensor> tensors;
  for (std::string name : file.names()) {
    StoredTensor tensor = file.at(name);
    change(name, tensor);
    if (!name.empty()) tensors[name] = tensor;
  }
  write_safetensors(copy / "model.safetensors", tensors);
}

TEST(Families, PaddleOcrLoadsUnderTransformersNamesToo) {
  const CheckpointCopy copy("paddleocr_vl");
  change_tensors(copy, [](std::string& name, StoredTensor& /*tensor*/) {
    if (name.starts_with("model.")) name.insert(6, "language_model.");
    if (name.starts_with("visual.")) name.insert(0, "model.");
    if (name.starts_with("mlp_AR.")) name.replace(0, 6, "model.projector");
  });
  EXPECT_EQ(copy.load().generate({wide_image(), "OCR:"}, {.max_tokens = 2}).logprobs,
            tiny_model("paddleocr_vl").generate({wide_image(), "OCR:"}, {.max_tokens = 2}).logprobs);
}

TEST(Families, RefuseWhatTheyCannotRun) {
  for (const char* family : {"paddleocr_vl", "glm_ocr"})
    EXPECT_THAT([&] { tiny_model(family).generate({vlm::Video{vlm_data("frames")}, "?"}); },
                Refuses("but not video"));
  const auto with_config = [](const char* change) {
    return [change] {
      const CheckpointCopy copy("qwen3_5");
      copy.patch("config.json", change);
      copy.load();
    };
  };
  EXPECT_THAT(
      with_config(
          R"({"text_config": {"layer_types": ["sliding_attention", "full_attention", "full_attention"]}})"),
      Refuses("sliding_attention"));
  EXPECT_THAT(with_config(R"({"model_type": "qwen3_5_moe"})"), Refuses("a mixture of experts"));
  EXPECT_THAT(with_config(R"({"text_config": {"num_experts": 8}})"), Refuses("a mixture of experts"));
  EXPECT_THAT(with_config(R"({"text_config": {"linear_key_head_dim": 8}})"),
              Refuses("conv1d.weight has the shape"));
  EXPECT_THAT(with_config(R"({"text_config": {"linear_num_key_heads": 3}})"),
              Refuses("a multiple of linear_num_key_heads"));
}

TEST(Families, TheLanguageModelOfQwen3_5RunsOnItsOwn) {
  const CheckpointCopy copy("qwen3_5");
  Json config = Json::parse(contents_of(copy / "config.json"))["text_config"];
  config.update({{"model_type", "qwen3_5_text"}, {"tie_word_embeddings", true}});
  copy.write("config.json", config.dump());
  std::filesystem::remove(copy / "preprocessor_config.json");
  EXPECT_EQ(copy.load().generate({"Hello"}, {.max_tokens = 3}).logprobs,
            tiny_model("qwen3_5").generate({"Hello"}, {.max_tokens = 3}).logprobs);
}

TEST(SessionFile, IsRefusedIfDamagedOrFromAnotherModel) {
  const vlm::Model model = tiny_model("qwen3_5");
  const CheckpointCopy tuned("qwen3_5");
  EXPECT_THAT([&] { vlm::Session(model).save(tuned / "saved"); }, Refuses("read() one first"));
  vlm::Chat chat(model);
  chat.ask({vlm::Video{vlm_data("frames")}, "?"}, {.max_tokens = 1, .select = {{.keep = 0.5}}});
  chat.session().save(tuned / "saved");
  const vlm::Session loaded = vlm::Session::load(tuned / "saved", tiny_model("qwen3_5", Type::kInt8));
  EXPECT_EQ(loaded.prompt().common_prefix(chat.session().prompt()), chat.session().prompt().tokens());

  std::vector<std::byte> zeros(1 << 16);
  change_tensors(tuned, [&](const std::string& name, StoredTensor& tensor) {
    if (name.ends_with("layers.1.self_attn.v_proj.weight"))
      tensor.bytes = std::span(zeros).first(tensor.bytes.size());
  });
  EXPECT_THAT([&] { vlm::Session::load(tuned / "saved", tuned.load()); }, Refuses("another model's weights"));
  Convention other = model.convention();
  other.set_sections({4, 1, 1});
  EXPECT_THAT([&] { vlm::Session::load(tuned / "saved", model.with_convention(other)); },
              Refuses("another convention"));
  std::string bytes = contents_of(tuned / "saved");
  bytes[bytes.size() / 2] ^= 1;
  tuned.write("saved", bytes);
  EXPECT_THAT([&] { vlm::Session::load(tuned / "saved", model); }, Refuses("damaged"));
}

}  // namespace
}  // namespace polyrope::testing
