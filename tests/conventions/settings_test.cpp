// Wrappers, and RoPE settings that transformers would pass over.
#include <gmock/gmock.h>

#include <array>
#include <cmath>

#include "conventions/configs.h"
#include "conventions/scores.h"
#include "polyrope/sequence.h"
#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace polyrope::testing {
namespace {

TEST(Wrappers, AreReadThroughToTheirDecoder) {
  const std::string keys = R"("hidden_size": 896, "num_attention_heads": 14, "rope_theta": 1e6)";
  const std::pair<const char*, std::string> cases[] = {
      {"internvl_chat", R"("llm_config": {"model_type": "internlm2", )" + keys + "}"},
      {"internvl", R"("vision_config": {"patch_size": [14, 14]}, "text_config": {)" + keys + "}"},
      {"multi_modality", R"("language_config": {)" + keys + "}"},
      {"llava_llama", R"("hidden_size": 7, "llm_cfg": {)" + keys + "}"},
      {"minicpmv", keys},
      {"llava", keys}};
  for (const auto& [type, config] : cases)
    EXPECT_EQ(read(type, config).table(), Rotary({.head_dim = 64, .base = 1e6}).table()) << type;

  const ScratchFolder folder;
  folder.write(
      "config.json",
      config_of("llava", R"("text_config": {}, "vision_config": {"model_type": "clip_vision_model"})"));
  EXPECT_THAT([&] { Convention::load(folder.path(), {.tower = Tower::kVision}); },
              Refuses("clip_vision_model"));
}

TEST(Wrappers, PlaceImagesAsTextEvenInADecoderOfThreeAxes) {
  Sequence prompt(read("minicpmv4_6", R"("text_config": {})"));
  prompt.add(image({2, 2}));
  EXPECT_EQ(prompt.coordinates(), Eigen::Vector4d(0, 1, 2, 3).replicate(1, 3));
}

TEST(Configs, MayRotateNothingInSomeLayersOrInAll) {
  const Convention mllama = read("mllama", R"("text_config": {"cross_attention_layers": [1]})");
  EXPECT_EQ(mllama.table({.layer = 0}).pairs.size(), 64);
  EXPECT_TRUE(mllama.table({.layer = 1}).pairs.empty());
  EXPECT_TRUE(read("granitemoehybrid", R"("position_embedding_type": "nope")").table().pairs.empty());
}

TEST(Scalings, ThatAreReplacedTakeTheirScoreGainAlong) {
  Convention deepseek = Convention::load("deepseek-v3"), gemma = Convention::load("gemma4");
  replace_scaling(deepseek, Scaling::parse("yarn:factor=4,mscale=1,mscale_all_dim=1"));
  EXPECT_DOUBLE_EQ(deepseek.score_gain, std::pow(1 + 0.1 * std::log(4), 2));
  replace_scaling(deepseek, Scaling::parse("none"));
  EXPECT_EQ(deepseek.score_gain, 1);
  replace_scaling(gemma, Scaling::parse("linear:2"));
  EXPECT_EQ(gemma.score_gain, std::sqrt(512));
}

TEST(RopeSettings, ThatWouldGoUnreadAreRefusedByName) {
  const std::array<const char*, 3> cases[] = {
      {"qwen3_vl", R"("rope_scaling": {"type": "yarn", "factor": 2}, "text_config": {})",
       "rope_scaling would go unread"},
      {"qwen2_vl", R"("rope_scaling": {"mrope_section": [8, 28, 28]}, "text_config": {})",
       "rope_scaling.mrope_section"},
      {"qwen2_vl", R"("rope_theta": 9, "text_config": {})", "rope_theta is 9"},
      {"glm4v_moe", R"("partial_rotary_factor": 1, "text_config": {"head_dim": 128})",
       "partial_rotary_factor is 1"},
      {"llava",
       R"("rope_parameters": {"type": "linear", "factor": 2}, "text_config": {"rope_scaling": {"type": "linear", "factor": 4}})",
       "rope_parameters.factor"},
      {"qwen3", R"("rope_scaling": {"type": "yarn", "factor": 2}, "rope_parameters": {"rope_theta": 1e6})",
       "rope_parameters.rope_theta"},
      {"gemma3_text",
       R"("rope_scaling": {"type": "linear", "factor": 8}, "rope_parameters": {"full_attention": {"rope_theta": 7}})",
       "full_attention.rope_theta"},
      {"llama", R"("rope_theta": 7, "rope_parameters": {"rope_theta": 5e3})", "rope_theta is 7"},
      {"qwen2_vl", R"("rope_scaling": {"mrope_interleaved": true})", "mrope_interleaved"},
      {"qwen2_vl", R"("mrope_section": [8, 28, 28])", "mrope_section would go unread"},
      {"llama", R"("rope_scaling": {"type": "yarn", "factor": 2, "extrapolation_factor": 0})",
       "extrapolation_factor"},
      {"llama", R"("rope_scaling": {"type": "yarn", "factor": 2, "wobble": 3})", "rope_scaling.wobble"},
      {"llama", R"("rope_interleaved": true)", "rope_interleaved"},
      {"llama", R"("rotary_pct": 0.25)", "rotary_pct"},
      {"llama", R"("no_rope_layers": [1, 0])", "no_rope_layers"},
      {"llama", R"("rope_scaling": {"type": "linear", "factor": 2, "attention_factor": 2})",
       "attention_factor"},
      {"llama", R"("rope_scaling": {"type": "linear", "factor": 2, "beta_fast": 8})", "beta_fast"},
      {"llama", R"("rope_scaling": {"type": "yarn", "low_freq_factor": 3})", "low_freq_factor"},
      {"llama", R"("rope_scaling": {"type": "yarn", "attention_factor": 2, "attn_factor": 3})",
       "attn_factor"},
      {"llama", R"("rope_scaling": {"long_factor": [2]})", "long_factor"},
      {"llama", R"("rope_scaling": {"type": "dynamic", "factor": 2, "original_max_position_embeddings": 9})",
       "original_max_position_embeddings"},
      {"deepseek_v3", R"("rope_scaling": {"type": "linear", "factor": 2, "mscale_all_dim": 1})",
       "mscale_all_dim"},
      {"llama", R"("rope_scaling": {"rope_type": "linear", "type": "yarn", "factor": 4})",
       "rope_scaling.type"},
      {"llama", R"("rope_scaling": {"rope_type": "default", "type": "yarn"})", "rope_scaling.type"},
      {"llava", R"("rope_scaling": {"rope_type": "default", "type": "yarn"}, "text_config": {})",
       "rope_scaling would go unread"},
      {"qwen2_5_vl", R"("mrope_section": [8, 28, 28], "text_config": {})", "mrope_section"},
      {"qwen2_5_omni", R"("rope_theta": 9, "thinker_config": {"text_config": {}})", "rope_theta"},
      {"llava", R"("rope_ratio": 4, "text_config": {})", "rope_ratio"},
      {"internvl_chat", R"("rope_pos_id_version": "v2pe_fix", "llm_config": {})", "rope_pos_id_version"},
      {"gemma3_text",
       R"("rope_local_base_freq": 5e4, "rope_parameters": {"sliding_attention": {"rope_theta": 1e4}})",
       "rope_local_base_freq"},
  };
  for (const auto& each : cases) EXPECT_THAT([&] { read(each[0], each[1]); }, Refuses(each[2]));
}

std::string name_in(const std::string& setting) { return setting.substr(1, setting.find('"', 1) - 1); }

TEST(RopeSettings, OfOtherEnginesAreRefusedInEveryBlockUnlessTheyAgree) {
  const std::array<std::string, 3> cases[] = {
      // a key, a value that differs, and one that agrees
      {"rope_scaling_factor", "4", "1"},     {"rotary_emb_fraction", "0.5", "1"},
      {"partial_rotary_factor", "0.5", "1"}, {"rope_base", "5e5", "1e4"},
      {"use_rope", "false", "true"},         {"rope_is_neox_style", "false", "true"},
      {"no_rope_layer_interval", "4", "0"},  {"rope_wobble", "true", "false"},
      {"layer_rope_theta", "[1]", "null"},   {"position_embedding_type", R"("alibi")", R"("rope")"}};
  const ScratchFolder folder;
  const auto load = [&](const std::string& setting, int place) {
    if (place == 0) return read("llama", setting);
    if (place == 1) return read("llava", setting + R"(, "text_config": {})");
    return Convention::load(
        folder.write("config.json", config_of("qwen2_vl", R"("vision_config": {)" + setting + "}")),
        {.tower = Tower::kVision});
  };
  for (int place = 0; place < 3; ++place) {
    for (const auto& each : cases) {
      const std::string key = '"' + each[0] + "\": ";
      EXPECT_THAT([&] { load(key + each[1], place); }, Refuses(each[0])) << place;
      EXPECT_EQ(load(key + each[2], place), load(R"("properties": 3, "fuse_rope": true)", place)) << key;
    }
    EXPECT_THAT([&] { load(R"("rope_theta": 500, "rope_parameters": {"rope_theta": 1e4})", place); },
                Refuses("rope_"));
    for (const std::string setting :
         {R"("softmax_scale": 1)", R"("attention_scale": 0.5)", R"("max_attn_value": 30)",
          R"("attn_output_multiplier": 0.5)", R"("mup_use_scaling": true)"}) {
      EXPECT_THAT(load(setting, place).unsupported_scores, ::testing::HasSubstr(name_in(setting))) << place;
    }
  }
}

TEST(RopeSettings, ThatReleasedConfigsCarryUnreadAreAccepted) {
  const std::pair<const char*, const char*> cases[] = {
      {"qwen2_vl",
       R"("rope_scaling": {"type": "mrope", "rope_type": "default"}, "mrope_section": [16, 24, 24])"},
      {"qwen2_vl", R"("rope_scaling": {"type": "mrope", "rope_type": "yarn", "factor": 4})"},
      {"hunyuan_v1_dense", R"("use_rotary_pos_emb": true, "rope_scaling": {"type": "dynamic", "alpha": 1000,
          "factor": 1, "beta_fast": 32, "beta_slow": 1, "mscale": 1, "mscale_all_dim": 1})"},
      {"cohere2", R"("position_embedding_type": "rope_gptj", "rotary_pct": 1, "logit_scale": 0.25)"},
      {"stablelm", R"("rope_pct": 0.25, "rotary_scaling_factor": 1)"},
      {"paddleocr_vl", R"("use_3d_rope": true, "rope_is_neox_style": true)"},
      {"internvl_chat", R"("rope_pos_id_version": "default", "rope_pos_id_stride": 64, "llm_config": {})"},
      {"llama4_text", R"("attn_scale": 0.1, "attn_temperature_tuning": 4, "no_rope_layers": [])"},
      {"llama", R"("head_dim": 64, "softmax_scale": 0.125, "mup_use_scaling": false)"},
      {"qwen2", R"("dual_chunk_attention_config": {"chunk_size": 262144, "local_size": 8192})"}};
  for (const auto& [type, keys] : cases) EXPECT_EQ(read(type, keys).unsupported_scores, "") << keys;
}

TEST(RopeSettings, ThatChangeNothingAreAccepted) {
  const std::string yarn = R"("rope_scaling": {"type": "yarn", "factor": 2)";
  EXPECT_EQ(
      read("llama", yarn + R"(, "extrapolation_factor": 1, "finetuned": true, "_note": "x", "wobble": null},
      "rope_parameters": {"rope_type": "default", "rope_theta": 1e4}, "rope_interleaved": false, "use_mrope": false)"),
      read("llama", yarn + "}"));
  EXPECT_DOUBLE_EQ(read("llama", yarn + R"(, "attn_factor": 0.9})").table().gain,
                   0.9 * (1 + 0.1 * std::log(2)));
}

}  // namespace
}  // namespace polyrope::testing
