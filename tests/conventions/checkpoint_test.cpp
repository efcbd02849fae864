#include <gmock/gmock.h>

#include "conventions/configs.h"
#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

TEST(Configs, LoadAlikeInEverySpelling) {
  const Convention expected = read(
      "qwen2_vl", R"("rope_theta": 5e3, "rope_scaling": {"type": "mrope", "mrope_section": [8, 30, 26]})");
  EXPECT_EQ(expected.rotary.base, 5e3);
  EXPECT_EQ(expected.rotary.sections[1], Section({"h", 30}));
  for (
      const std::string keys : {
          R"("rope_theta": 5000, "rope_scaling": {"type": "default", "rope_type": "default", "mrope_section": [8, 30, 26]})",
          R"("rope_theta": 5e3, "rope_parameters": {"rope_theta": 5e3, "mrope_section": [8, 30, 26.0]})",
          R"("rope_scaling": null, "rope_parameters": {"rope_theta": 5e3, "mrope_section": [8, 30, 26]})",
          R"("rope_scaling": {}, "rope_parameters": {"rope_theta": 5e3, "mrope_section": [8, 30, 26]})",
          R"("rope_scaling": {"rope_theta": 5e3, "mrope_section": [8, 30, 26]}, "rope_parameters": {"type": "default"})",
      }) {
    EXPECT_EQ(read("qwen2_vl", keys), expected) << keys;
    EXPECT_EQ(read("qwen2_vl", (R"("text_config": {)" + keys).append("}, ").append(keys)), expected) << keys;
  }
}

TEST(Configs, MayBeErniesOwnFlatFile) {
  const Convention flat = read("ernie4_5_moe_vl", R"("rope_scaling": {"mrope_section": [22, 22, 20]})");
  EXPECT_EQ(flat.fingerprint(), Convention::load("ernie-4.5-vl").fingerprint());
}

TEST(Configs, MayWrapPixtralAsLlava) {
  const ScratchFolder folder;
  folder.write("config.json",
               config_of("llava", R"("vision_config": {"model_type": "pixtral", "head_dim": 64},
      "text_config": {"model_type": "mistral", "hidden_size": 5120, "head_dim": 128, "rope_theta": 1e9})"));
  EXPECT_EQ(Convention::load(folder.path()).table(), Rotary({.head_dim = 128, .base = 1e9}).table());
  EXPECT_EQ(Convention::load(folder.path(), {.tower = Tower::kVision}).fingerprint(),
            Convention::load("pixtral").fingerprint());
}

TEST(Presets, AreWhatTheReleasedFilesGive) {
  // A preset, and what its checkpoint's config.json and preprocessor_config.json say.
  const std::array<const char*, 4> cases[] = {
      {"glm-4v", "glm4v", R"("hidden_size": 4096, "num_attention_heads": 32, "partial_rotary_factor": 0.5,
          "rope_theta": 1e4, "max_position_embeddings": 65536, "rope_scaling": {"mrope_section": [8, 12, 12]})",
       R"({"size": {"shortest_edge": 12544, "longest_edge": 9633792}})"},
      {"paddleocr-vl", "paddleocr_vl",
       R"("head_dim": 128, "rope_theta": 5e5, "max_position_embeddings": 131072)",
       R"({"min_pixels": 147384, "max_pixels": 2822400, "image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]})"},
  };
  for (const auto& [name, type, keys, processor] : cases) {
    SCOPED_TRACE(name);
    const ScratchFolder folder;
    folder.write("config.json", config_of(type, keys));
    folder.write("preprocessor_config.json", processor);
    const Convention preset = Convention::load(name), released = Convention::load(folder.path());
    EXPECT_EQ(preset.table(), released.table());
    EXPECT_EQ(preset.trained_length, released.trained_length);
    EXPECT_EQ(preset.pictures.image_pixels, released.pictures.image_pixels);
    EXPECT_EQ(preset.pictures.mean, released.pictures.mean);
    EXPECT_EQ(preset.pictures.std, released.pictures.std);
  }
}

TEST(Configs, AnExplicitFactorBeatsTheRatioOfLengths) {
  const std::string keys = R"("max_position_embeddings": 4096,
      "rope_scaling": {"type": "yarn", "original_max_position_embeddings": 512, "factor": )";
  EXPECT_EQ(read("llama", keys + "2}").scaling.factor, 2);
  EXPECT_EQ(read("llama", keys + "null}").scaling.factor, 8);
  EXPECT_EQ(read("llama", keys + "2}").trained_length, 512);
}

TEST(Configs, MarkTheLayersThatDoNotRotate) {
  const Convention llama4 = Convention::load("llama4");
  EXPECT_EQ(llama4.table({.layer = 2}), llama4.table());
  EXPECT_TRUE(llama4.table({.layer = 3}).pairs.empty());
  EXPECT_EQ(llama4.table({.layer = 3}).query_gain, QueryGain({.beta = 0.1, .period = 8192, .offset = 1}));
  const Convention listed = read(
      "llama4_text", R"("num_hidden_layers": 2, "no_rope_layers": [0, 1], "attn_temperature_tuning": false)");
  EXPECT_TRUE(listed.table({.layer = 0}).pairs.empty());
  EXPECT_EQ(listed.table({.layer = 0}).query_gain, QueryGain());

  const Convention hybrid = Convention::load("qwen3.5");
  EXPECT_TRUE(hybrid.table({.layer = 0}).pairs.empty());
  EXPECT_EQ(hybrid.table({.layer = 0}).axes(), 3);
  EXPECT_EQ(hybrid.table({.layer = 3}), hybrid.table());
}

TEST(Configs, GiveEachLayerTypeItsParameters) {
  const Convention gemma = read("gemma4_text", R"("layer_types": ["sliding_attention", "full_attention"],
      "per_layer_config": {"1": {"head_dim": 64}}, "rope_parameters": {"sliding_attention": {"rope_theta": 50},
      "full_attention": {"rope_type": "proportional", "rope_theta": 70, "partial_rotary_factor": 0.5}})");
  EXPECT_EQ(gemma.table({.layer = 0}), Rotary({.head_dim = 256, .base = 50}).table());
  EXPECT_EQ(gemma.table({.layer = 1}),
            Rotary({.head_dim = 64, .base = 70}).table(Scaling::parse("proportional:fraction=0.5")));
}

TEST(Configs, NameAScoreSettingThatTheModelsCodeWouldIgnore) {
  for (const std::string key : {R"("attn_logit_softcapping": 30)", R"("attention_multiplier": 0.5)",
                                R"("alibi": true)", R"("scale_attn_weights": false)"}) {
    for (const char* type : {"llama", "gemma3_text"}) {
      EXPECT_THAT(read(type, key).table().scores.unsupported,
                  ::testing::HasSubstr(key.substr(1, key.rfind('"') - 1)));
    }
  }
  const std::string neutral =
      R"("attn_logit_softcapping": null, "query_pre_attn_scalar": 128, "scale_attn_weights": true)";
  EXPECT_EQ(read("llama", neutral).table().scores, ScoreRule());
}

TEST(Splits, ThatMropeSectionCannotExpressGetAWarning) {
  const auto warning = [](const char* preset, const std::vector<int>& pairs) {
    Convention convention = Convention::load(preset);
    convention.set_sections(pairs);
    return convention.sections_warning().value_or("");
  };
  EXPECT_THAT(warning("qwen3-vl", {8, 28, 28}), ::testing::HasSubstr("gives them 22/21/21"));
  EXPECT_THAT(warning("qwen3-vl", {30, 22, 12}), ::testing::HasSubstr("gives them 31/21/12"));
  EXPECT_THAT(warning("ernie-4.5-vl", {20, 24, 20}), ::testing::HasSubstr("raises an error"));
  EXPECT_THAT(warning("mhrope", {4, 2, 2}), ::testing::HasSubstr("every head the same"));
  EXPECT_EQ(warning("qwen3-vl", {22, 21, 21}), "");
  EXPECT_EQ(warning("qwen3.5", {11, 11, 10}), "");
  EXPECT_EQ(warning("qwen2-vl", {8, 28, 28}), "");
}

TEST(Configs, ThatAreNotSupportedAreRefusedByName) {
  const std::array<const char*, 3> cases[] = {
      {"hunyuan_vl", R"("a": 1)", "HunyuanVL"},
      {"vjepa2", R"("a": 1)", "V-JEPA 2"},
      {"bert", R"("a": 1)", "\"bert\" is not supported"},
      {"smolvlm", R"("text_config": {"model_type": "bert"})", "\"bert\""},
      {"llava", R"("vision_config": {"model_type": "clip_vision_model"})", "text_config is missing"},
      {"new_vlm", R"("text_config": {"model_type": "llama"})", "new_vlm"},
      {"falcon", R"("alibi": true)", "no RoPE"},
      {"mistral3", R"("a": 1)", "text_config is missing"},
      {"llama", R"("rope_scaling": {"type": "wobble"})", "wobble"},
      {"llama", R"("rope_scaling": {"type": "dynamic", "factor": 2, "alpha": 3})", "rope_scaling.alpha"},
      {"llama", R"("rope_scaling": {"type": "linear"})", "rope_scaling.factor is missing"},
      {"llama", R"("rope_scaling": {"factor": 2})", "unless rope_type names a scaling"},
      {"llama", R"("rope_scaling": "yarn")", "must be an object"},
      {"llama", R"("rope_parameters": {"mrope_section": [16, 24, 24]})", "one axis"},
      {"llama", R"("partial_rotary_factor": 0.5)", "whole heads"},
      {"llama", R"("rope_theta": "1e4")", "rope_theta is \"1e4\""},
      {"llama", R"("num_attention_heads": 0)", "num_attention_heads"},
      {"llama", R"("head_dim": 1e30)", "head_dim"},
      {"gemma3_text", R"("num_hidden_layers": 2000000000)", "num_hidden_layers"},
      {"gemma3_text", R"("num_hidden_layers": 2, "layer_types": ["full_attention"])", "the 2 layers"},
      {"qwen3_vl", R"("rope_scaling": {"mrope_section": [24, 20, 21]})", "65 pairs"},
      {"qwen2_vl", R"("rope_scaling": {"mrope_section": [32, 32]})", "three counts"},
  };
  for (const auto& each : cases) EXPECT_THAT([&] { read(each[0], each[1]); }, Refuses(each[2]));
  EXPECT_THAT([] { Convention::load("HunyuanVL"); }, Refuses("no rotation"));
  EXPECT_THAT([] { Convention::load("smolvlm", {.tower = Tower::kVision}); }, Refuses("no vision encoder"));
  EXPECT_THAT([] { Convention::load("qwen9"); }, Refuses("qwen2.5-vl"));
}

TEST(Checkpoints, TakeImageSettingsFromTheFilesBesideTheConfig) {
  const ScratchFolder folder;
  folder.write("config.json", R"({"model_type": "qwen3_vl"})");
  const auto settings = [&] { return Convention::load(folder.path()).pictures; };
  EXPECT_EQ(settings(), Convention::load("qwen3-vl").pictures);

  folder.write(
      "preprocessor_config.json",
      R"({"size": {"shortest_edge": 100, "longest_edge": 900}, "max_pixels": 800, "image_std": [1, 2, 3]})");
  EXPECT_EQ(settings().image_pixels, PixelLimits({100, 800}));
  EXPECT_EQ(settings().video_pixels, PixelLimits({100, 800}));
  EXPECT_EQ(settings().std[2], 3);
  folder.write("video_preprocessor_config.json", R"({"size": {"shortest_edge": 5, "longest_edge": 6}})");
  EXPECT_EQ(settings().video_pixels, PixelLimits({5, 6}));
  folder.write("processor_config.json",
               R"({"image_processor": {"min_pixels": 7, "max_pixels": 8, "resample": 2}})");
  EXPECT_EQ(settings().image_pixels, PixelLimits({7, 8}));
  EXPECT_EQ(settings().sizing, Sizing::kUnknown);
}

TEST(Checkpoints, MayCutImagesIntoTiles) {
  const ScratchFolder folder;
  folder.write(
      "config.json",
      config_of("idefics3", R"("scale_factor": 4, "text_config": {}, "vision_config": {"patch_size": 16})"));
  folder.write("preprocessor_config.json",
               R"({"size": {"longest_edge": 2048}, "max_image_size": {"longest_edge": 512}})");
  EXPECT_EQ(Convention::load(folder.path()).pictures, Convention::load("smolvlm").pictures);
}

TEST(Checkpoints, ReadAlikeWithAByteOrderMarkAndWindowsLineEnds) {
  const ScratchFolder folder;
  folder.write("config.json", "\xEF\xBB\xBF{\r\n\"model_type\": \"gptj\"\r\n}\r\n");
  EXPECT_EQ(Convention::load(folder.path()).table(), Convention::load("GPT_J").table());
}

TEST(Checkpoints, NameTheFileThatIsAtFault) {
  const ScratchFolder folder;
  const auto load = [&] { Convention::load(folder.path()); };
  EXPECT_THAT(load, Refuses("config.json"));
  folder.write("config.json", R"({"model_type": "qwen2_v)");
  EXPECT_THAT(load, Refuses("config.json: not valid JSON"));
  folder.write("config.json",
               R"({"model_type": )" + std::string(100000, '[') + std::string(100000, ']') + "}");
  EXPECT_THAT(load, Refuses("config.json: line 1, column 79: the JSON is nested past the limit"));
  folder.write("config.json", R"({"model_type": []})");
  EXPECT_THAT(load, Refuses("config.json: model_type is an array"));
  std::filesystem::resize_file(folder / "config.json", 20'000'000);
  EXPECT_THAT(load, Refuses("config.json: 20000000 bytes of JSON are past the limit"));
  folder.write("config.json", R"({"model_type": "qwen2_vl"})");
  folder.write("preprocessor_config.json", R"({"patch_size": 16})");
  EXPECT_THAT(load, Refuses("preprocessor_config.json: patch_size is 16, but must be 14"));
}

}  // namespace
}  // namespace polyrope::testing
