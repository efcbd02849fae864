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
  };
  for (const auto& each : cases) EXPECT_THAT([&] { read(each[0], each[1]); }, Refuses(each[2]));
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
