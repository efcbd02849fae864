#include "vlm/checkpoints.h"

namespace polyrope::testing {
namespace {

std::vector<vlm::Part> question_of(const Json& each) {
  const std::string text = expected_answers()["question"];
  if (each["media"] == "images") return {wide_image(), tall_image(), text};
  if (each["media"] == "video") return {vlm::Video{vlm_data("frames")}, text};
  return {text};
}

TEST(Model, AnswersAsTransformersDoes) {
  const Json cases = expected_answers()["cases"];
  ASSERT_EQ(cases.size(), 21);
  for (const Json& each : cases) {
    SCOPED_TRACE(each["family"].dump() + each["media"].dump());
    const vlm::Answer answer = tiny_model(each["family"]).generate(question_of(each), {.max_tokens = 5});
    EXPECT_EQ(answer.prompt_ids, each["prompt_ids"].get<Ids>());
    EXPECT_EQ(answer.ids, each["ids"].get<Ids>());
    EXPECT_THAT(answer.logprobs, AllNear(each["logprobs"].get<std::vector<double>>(), 1e-4));
  }
}

TEST(Model, NarrowerWeightsTakeLessMemoryAndAgree) {
  const vlm::Model exact = tiny_model("qwen3_vl"), stock = vlm::Model::load(vlm_data("qwen3_vl"));
  const vlm::Model small = tiny_model("qwen3_vl", Type::kInt8);
  EXPECT_EQ(stock.precision(), Type::kBf16);
  EXPECT_LT(stock.weight_bytes(), exact.weight_bytes());
  EXPECT_LT(small.weight_bytes(), exact.weight_bytes());  // so tiny a matrix is mostly padding
  const auto first_logprob = [](const vlm::Model& model) {
    return model.generate({wide_image(), "What?"}, {.max_tokens = 1}).logprobs[0];
  };
  EXPECT_NEAR(first_logprob(stock), first_logprob(exact), 0.05);
  EXPECT_NEAR(first_logprob(small), first_logprob(exact), 0.1);

  // int4 is for the decoder's layers alone.
  const vlm::Model smallest = tiny_model("qwen3_vl", Type::kInt4);
  EXPECT_EQ(smallest.precision(), Type::kInt4);
  EXPECT_LT(smallest.decoder_bytes(), small.decoder_bytes());
  EXPECT_EQ(small.weight_bytes() - smallest.weight_bytes(), small.decoder_bytes() - smallest.decoder_bytes());
  EXPECT_NEAR(first_logprob(smallest), first_logprob(exact), 0.5);
  EXPECT_THAT([&] { vlm::Session(smallest, {.cache_type = Type::kInt4}); }, Refuses("not int4"));
  EXPECT_THAT([&] { vlm::Session(smallest, {.attention_type = Type::kInt4}); }, Refuses("is int4"));
}

TEST(Model, StopsAtTheCheckpointsStopToken) {
  const vlm::Answer free = tiny_model("qwen3").generate({"Hello"}, {.max_tokens = 3});
  EXPECT_FALSE(free.finished);
  const CheckpointCopy copy("qwen3");
  copy.write("generation_config.json",
             Json{{"eos_token_id", {407, free.ids[0]}}, {"do_sample", true}, {"top_p", 0.5}}.dump());
  const vlm::Model model = copy.load();
  const vlm::Answer stopped = model.generate({"Hello"});
  EXPECT_TRUE(stopped.finished);
  EXPECT_EQ(stopped.ids, Ids{free.ids[0]});
  EXPECT_EQ(stopped.text, "");
  EXPECT_EQ(model.sampling().temperature, 1);
  EXPECT_EQ(model.sampling().top_p, 0.5);
}

TEST(Model, TakesSamplingAmongOneTokenAsGreedy) {
  const CheckpointCopy copy("qwen2");
  copy.write(
      "generation_config.json",
      R"({"do_sample": true, "temperature": 0.1, "top_k": 1, "top_p": 0.001, "repetition_penalty": 1.05})");
  EXPECT_THAT(copy.load().sampling(), ::testing::FieldsAre(0, 0, 1, 1.05, 0, 0, 0, 0));
}

TEST(Model, HoldsImagesToAPixelBudget) {
  const auto visual_tokens = [](const std::string& family, const char* placeholder,
                                std::optional<Index> budget) {
    const vlm::Model model = tiny_model(family);
    const Ids ids = model.generate({wide_image(), "?"}, {.max_tokens = 1, .max_pixels = budget}).prompt_ids;
    return std::count(ids.begin(), ids.end(), *model.tokenizer().added_token(placeholder));
  };
  EXPECT_EQ(visual_tokens("qwen2_vl", "<|image_pad|>", {}), 5 * 3);
  EXPECT_EQ(visual_tokens("qwen2_vl", "<|image_pad|>", 8 * 64), 3 * 2);
  EXPECT_EQ(visual_tokens("idefics3", "<image>", {}), 5 * 4);
  EXPECT_EQ(visual_tokens("idefics3", "<image>", 4 * 24 * 24), 4);
}

TEST(Model, RefusesAConfigThatItCannotFollow) {
  const std::pair<const char*, const char*> cases[] = {
      {R"({"model_type": "mamba"})", "architecture mamba is not supported"},
      {R"({"intermediate_size": 45})",
       "gate_proj.weight has the shape 44 x 32, but config.json implies 45 x 32"},
      {R"({"num_hidden_layers": 4})", "no tensor model.layers.3."},
      {R"({"hidden_size": "wide"})", "hidden_size is \"wide\""},
      {R"({"num_attention_heads": 0})", "num_attention_heads is 0"},
      {R"({"hidden_act": "relu"})", "hidden_act is \"relu\""},
      {R"({"tie_word_embeddings": false})", "no tensor lm_head.weight"},
      {R"({"use_sliding_window": true, "max_window_layers": 1})", "use_sliding_window"},
      {R"({"quantization_config": {"bits": 4}})", "quantization_config"},
  };
  for (const auto& [change, cause] : cases) {
    const CheckpointCopy copy("qwen2");
    copy.patch("config.json", change);
    EXPECT_THAT([&] { copy.load(); }, Refuses(cause));
  }
}

TEST(Model, TakesASlidingWindowThatNoLayerUses) {
  const Ids expected = tiny_model("qwen2").generate({"Hello"}, {.max_tokens = 2}).ids;
  const CheckpointCopy copy("qwen2");
  copy.patch("config.json", R"({"use_sliding_window": true, "sliding_window": 2, "max_window_layers": 3})");
  EXPECT_EQ(copy.load().generate({"Hello"}, {.max_tokens = 2}).ids, expected);
  copy.patch("config.json", R"({"layer_types": ["full_attention", "sliding_attention", "full_attention"]})");
  EXPECT_THAT([&] { copy.load(); }, Refuses("use_sliding_window"));
}

TEST(Model, FindsItsImageTokenUnderTextConfig) {
  const CheckpointCopy copy("qwen3_vl");
  Json config = Json::parse(contents_of(copy / "config.json"));
  for (const char* key : {"image_token_id", "video_token_id"}) {
    config["text_config"][key] = config[key];
    config.erase(key);
  }
  copy.write("config.json", config.dump());
  const auto prompt_of = [](const vlm::Model& model) {
    return model.generate({wide_image(), "?"}, {.max_tokens = 1}).prompt_ids;
  };
  EXPECT_EQ(prompt_of(copy.load()), prompt_of(tiny_model("qwen3_vl")));
}

TEST(Model, UsesItsFamilysProcessorOnlyIfAsked) {
  const CheckpointCopy copy("qwen2_vl");
  std::filesystem::remove(copy / "preprocessor_config.json");
  copy.write("processor_config.json", R"({"processor_class": "Qwen2VLProcessor"})");
  EXPECT_THAT([&] { copy.load(); }, Refuses("--default-processor"));
  EXPECT_EQ(vlm::Model::load(copy.path(), {.default_processor = true}).convention().pictures.image_pixels,
            Convention::load("qwen2-vl").pictures.image_pixels);
}

TEST(Model, RefusesMissingAndDamagedShards) {
  const CheckpointCopy copy("llama");
  std::filesystem::resize_file(copy / "part-2.safetensors", 9000);
  EXPECT_THAT([&] { copy.load(); }, Refuses("part-2.safetensors: the file is cut short"));
  std::filesystem::remove(copy / "part-2.safetensors");
  EXPECT_THAT([&] { copy.load(); }, Refuses("part-2.safetensors is missing"));
  copy.patch("model.safetensors.index.json", R"({"weight_map": {"x": "../elsewhere"}})");
  EXPECT_THAT([&] { copy.load(); }, Refuses("../elsewhere is not a plain file name"));
}

TEST(Model, RefusesMediaThatItCannotSee) {
  EXPECT_THAT([] { tiny_model("llama").generate({wide_image(), "?"}); }, Refuses("reads only text"));
  EXPECT_THAT([] { tiny_model("llama").generate({vlm::Video{vlm_data("frames")}}); },
              Refuses("reads only text"));
}

}  // namespace
}  // namespace polyrope::testing
