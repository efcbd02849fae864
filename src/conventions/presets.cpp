#include "conventions/presets.h"

#include <cmath>
#include <numbers>

namespace polyrope {
namespace {

// RoPE-Mixed before training: in each head, two ladders along directions at right angles. Its authors draw
// the directions at random; here they are spread evenly, and none lies along an axis.
void start_mixed_frequencies(Convention& convention) {
  constexpr int kHeads = 6;
  Rotary& rotary = convention.rotary;
  const int steps = rotary.pairs() / 2;
  rotary.frequencies.resize(2);
  for (int head = 0; head < kHeads; ++head) {
    for (int pair = 0; pair < rotary.pairs(); ++pair) {
      const double direction = (head + 0.25) / kHeads + (pair < steps ? 0 : 0.25);
      const double speed = std::pow(rotary.base, -1.0 * (pair % steps) / steps);
      rotary.frequencies[0].push_back(speed * std::sin(2 * std::numbers::pi * direction));
      rotary.frequencies[1].push_back(speed * std::cos(2 * std::numbers::pi * direction));
    }
  }
}

// Released models are written as what their config.json adds to the family's defaults.
constexpr Preset kPresets[] = {
    {"rope", R"({"polyrope_convention": 1})"},
    {"llama", R"({"model_type": "llama", "max_position_embeddings": 4096})"},
    {"llama3", R"({"model_type": "llama", "rope_theta": 5e5, "rope_scaling": {"type": "llama3", "factor": 8,
        "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 8192}})"},
    {"llama4", R"({"model_type": "llama4", "vision_config": {"hidden_size": 1408},
        "text_config": {"rope_scaling": {"type": "llama3", "factor": 16, "low_freq_factor": 1,
                                         "high_freq_factor": 1, "original_max_position_embeddings": 8192}}})"},
    {"qwen2", R"({"model_type": "qwen2", "rope_theta": 1e6})"},
    {"qwen3", R"({"model_type": "qwen3", "rope_theta": 1e6, "max_position_embeddings": 40960})"},
    {"qwen2-vl", R"({"model_type": "qwen2_vl"})"},
    {"qwen2.5-vl", R"({"model_type": "qwen2_5_vl", "max_position_embeddings": 128000,
        "vision_config": {"hidden_size": 1280, "tokens_per_second": 2}})"},
    {"qwen3-vl", R"({"model_type": "qwen3_vl", "rope_theta": 5e6, "max_position_embeddings": 262144,
        "vision_config": {"hidden_size": 1024}})"},
    {"qwen3.5", R"({"model_type": "qwen3_5", "rope_theta": 1e7, "max_position_embeddings": 262144})"},
    {"qwen2.5-omni", R"({"model_type": "qwen2_5_omni", "vision_config": {"hidden_size": 1280}})"},
    {"qwen3-omni", R"({"model_type": "qwen3_omni_moe", "head_dim": 128, "max_position_embeddings": 65536,
        "position_id_per_seconds": 13})"},
    {"glm-4v", R"({"model_type": "glm4v", "partial_rotary_factor": 0.5, "max_position_embeddings": 65536})"},
    {"glm-4.5v", R"({"model_type": "glm4v_moe", "head_dim": 128})"},
    {"glm-ocr",
     R"({"model_type": "glm_ocr", "head_dim": 128, "rope_parameters": {"mrope_section": [16, 24, 24]}})"},
    {"ernie-4.5-vl", R"({"model_type": "ernie4_5_vl_moe"})"},
    {"paddleocr-vl", R"({"model_type": "paddleocr_vl"})"},
    {"pixtral", R"({"model_type": "pixtral"})"},
    {"ministral3",
     R"({"model_type": "mistral3", "text_config": {"model_type": "ministral3", "rope_parameters": {
        "type": "yarn", "rope_theta": 1e6, "factor": 16, "original_max_position_embeddings": 16384,
        "mscale": 1, "mscale_all_dim": 1, "llama_4_scaling_beta": 0.1}}})"},
    {"gemma3",
     R"({"model_type": "gemma3",
        "text_config": {"num_hidden_layers": 34, "rope_scaling": {"type": "linear", "factor": 8}}})"},
    {"gemma4", R"({"model_type": "gemma4", "vision_config": {"head_dim": 72},
        "text_config": {"num_hidden_layers": 60, "max_position_embeddings": 262144}})"},
    {"kimi-k2.5", R"({"model_type": "kimi_k25", "text_config": {"rope_theta": 5e4, "rope_scaling": {
        "type": "yarn", "factor": 64, "original_max_position_embeddings": 4096, "mscale": 1, "mscale_all_dim": 1}}})"},
    {"deepseek-v3", R"({"model_type": "deepseek_v3", "rope_scaling": {
        "type": "yarn", "factor": 40, "original_max_position_embeddings": 4096, "mscale": 1, "mscale_all_dim": 1}})"},
    {"dinov3", R"({"model_type": "dinov3_vit"})"},
    {"phi3", R"({"model_type": "phi3"})"},
    {"gpt-neox", R"({"model_type": "gpt_neox"})"},
    {"gpt-j", R"({"model_type": "gptj"})"},
    {"smolvlm",
     R"({"model_type": "smolvlm", "scale_factor": 4, "vision_config": {"patch_size": 16, "image_size": 512},
        "text_config": {"head_dim": 64, "rope_theta": 1e5, "max_position_embeddings": 8192}})"},

    {"layout", R"({"polyrope_convention": 1,
        "rotary": {"base": 1e4, "order": "interleaved", "sections": [
            {"axis": "t", "pairs": 24}, {"axis": "x", "pairs": 12}, {"axis": "y", "pairs": 12},
            {"axis": "width", "pairs": 6}, {"axis": "height", "pairs": 6}, {"axis": "depth", "pairs": 4}]},
        "placement": {"row_axis": "y", "column_axis": "x"}})"},

    // Research designs, on the heads of the models that their authors trained.
    {"videorope", R"({"polyrope_convention": 1,
        "rotary": {"base": 1e6, "axes": ["t", "h", "w"], "order": "slowest_last", "sections": [
            {"axis": "h", "pairs": 24}, {"axis": "w", "pairs": 24}, {"axis": "t", "pairs": 16}]},
        "placement": {"image": {"rule": "diagonal", "resume": "past_time"},
                      "video": {"rule": "diagonal", "resume": "past_time", "rate": 2}}})"},
    {"hope", R"({"polyrope_convention": 1,
        "rotary": {"base": 1e6, "axes": ["t", "h", "w"], "order": "slowest_last", "sections": [
            {"axis": "h", "pairs": 24}, {"axis": "w", "pairs": 24}, {"axis": "none", "pairs": 16}]},
        "placement": {"image": {"rule": "diagonal", "resume": "past_time"},
                      "video": {"rule": "diagonal", "resume": "past_time"}}})"},
    {"vrope", R"({"polyrope_convention": 1,
        "rotary": {"order": "interleaved", "sections": [
            {"axis": "top_left", "pairs": 16}, {"axis": "top_right", "pairs": 16},
            {"axis": "bottom_left", "pairs": 16}, {"axis": "bottom_right", "pairs": 16}]},
        "placement": {"image": {"rule": "symmetric"}, "video": {"rule": "symmetric"}}})"},
    {"mrope-interleave", R"({"polyrope_convention": 1,
        "rotary": {"base": 5e6, "order": "interleaved", "sections": [
            {"axis": "t", "pairs": 24}, {"axis": "h", "pairs": 20}, {"axis": "w", "pairs": 20}]},
        "placement": {"image": {"rule": "reset"}, "video": {"rule": "reset", "time": "separate"}}})"},
    {"mhrope", R"({"polyrope_convention": 1,
        "rotary": {"base": 5e6, "order": "per_head", "sections": [
            {"axis": "t", "pairs": 2}, {"axis": "h", "pairs": 3}, {"axis": "w", "pairs": 3}]},
        "placement": {"image": {"rule": "reset"}, "video": {"rule": "reset", "time": "separate"}}})"},
    {"circle-rope", R"({"polyrope_convention": 1,
        "rotary": {"base": 1e6, "sections": [
            {"axis": "t", "pairs": 16}, {"axis": "h", "pairs": 24}, {"axis": "w", "pairs": 24}]},
        "placement": {"image": {"rule": "circle"}, "video": {"rule": "circle"}}})"},
    {"v2pe", R"({"polyrope_convention": 1, "rotary": {"base": 1e6},
        "placement": {"image": {"rule": "flat", "stride": 0.25, "resume": "next_whole"},
                      "video": {"rule": "flat", "stride": 0.25, "resume": "next_whole", "time": "separate"}}})"},
    {"rope-tv", R"({"polyrope_convention": 1,
        "rotary": {"order": "interleaved", "sections": [{"axis": "h", "pairs": 32}, {"axis": "w", "pairs": 32}]},
        "placement": {"image": {"rule": "centred", "resume": "past_tokens"},
                      "video": {"rule": "centred", "resume": "past_tokens", "time": "separate"}}})"},
    {"rope-mixed", R"({"polyrope_convention": 1,
        "rotary": {"head_dim": 64, "base": 10, "axes": ["h", "w"], "pairing": "adjacent"},
        "placement": {"image": {"rule": "patches"}, "video": {"rule": "patches"}, "text_stride": 0},
        "pictures": {"sizing": "unknown", "patch": 16, "merge": 1, "temporal_patch": 1}})",
     start_mixed_frequencies},
};

}  // namespace

std::span<const Preset> all_presets() { return kPresets; }

}  // namespace polyrope
