#include "conventions/presets.h"

namespace polyrope {
namespace {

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
    {"glm-4v", R"({"model_type": "glm4v", "partial_rotary_factor": 0.5})"},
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
     R"({"model_type": "gemma3", "num_hidden_layers": 62, "rope_scaling": {"type": "linear", "factor": 8}})"},
    {"gemma4", R"({"model_type": "gemma4", "num_hidden_layers": 60, "max_position_embeddings": 262144,
        "vision_config": {"head_dim": 72}})"},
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
};

}  // namespace

std::span<const Preset> all_presets() { return kPresets; }

}  // namespace polyrope
