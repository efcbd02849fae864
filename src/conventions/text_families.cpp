#include <utility>

#include "conventions/families.h"
#include "rotary/learned_sinks.h"

namespace polyrope {

namespace {

Family text(std::vector<std::string_view> types, LanguageFacts facts) {
  return {.types = std::move(types), .language = std::move(facts)};
}

constexpr std::string_view kIndexer = "a learned sparse indexer that keeps index_topk keys for each query";
constexpr std::string_view kGptOssBlock =
    R"({"rope_type": "yarn", "factor": 32, "truncate": false, "original_max_position_embeddings": 4096})";
constexpr std::string_view kApertusBlock =
    R"({"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4,
    "original_max_position_embeddings": 8192})";

}  // namespace

std::vector<Family> text_families() {
  constexpr Pairing kAdjacent = Pairing::kAdjacent;
  return {
      text({"llama"}, {.length = 2048}),
      text({"mistral", "ministral"}, {.length = 131072}),
      text({"mixtral"}, {.base = 1e6, .length = 131072}),
      text({"ministral3"}, {.head_dim = 128, .length = 262144, .quirk = Quirk::kMinistral3}),
      text({"qwen2"}, {}),
      text({"qwen2_moe"}, {.hidden_size = 2048, .heads = 16}),
      text({"qwen3"}, {.head_dim = 128}),
      text({"qwen3_moe"}, {.hidden_size = 2048}),
      text({"gemma"}, {.head_dim = 256, .length = 8192}),
      text({"gemma2"}, {.head_dim = 256, .length = 8192, .quirk = Quirk::kGemma2}),
      text({"gemma3_text"},
           {.head_dim = 256, .base = 1e6, .length = 131072, .layers = 26, .quirk = Quirk::kGemma3}),
      text({"gemma4_text"},
           {.head_dim = 256, .base = 1e6, .length = 131072, .layers = 30, .quirk = Quirk::kGemma4}),
      text({"llama4_text"}, {.head_dim = 128,
                             .base = 5e5,
                             .length = 131072,
                             .layers = 48,
                             .pairing = kAdjacent,
                             .quirk = Quirk::kLlama4}),
      text({"phi3", "phi3_v", "phi4mm"},
           {.hidden_size = 3072, .length = 4096, .partial = 1, .quirk = Quirk::kPhi3}),
      text({"gpt_neox"},
           {.hidden_size = 6144, .heads = 64, .length = 2048, .partial = 0.25, .quirk = Quirk::kGptNeoX}),
      text({"gptj"},
           {.heads = 16, .length = 2048, .pairing = kAdjacent, .quirk = Quirk::kRotaryDim, .rotary_dim = 64}),
      text({"deepseek_v2"}, {.length = 2048, .pairing = kAdjacent, .quirk = Quirk::kDeepSeekV2}),
      text({"deepseek_v3", "kimi_k2"}, {.length = 4096, .pairing = kAdjacent, .quirk = Quirk::kDeepSeekV3}),
      text({"deepseek_v32"}, {.length = 163840,
                              .pairing = kAdjacent,
                              .quirk = Quirk::kDeepSeekV2,
                              .unsupported_scores = kIndexer}),
      text({"glm4_moe_lite"},
           {.length = 202752, .pairing = kAdjacent, .quirk = Quirk::kDeepSeekV3, .unrotated = 192}),
      text({"glm_moe_dsa"}, {.length = 202752,
                             .pairing = kAdjacent,
                             .quirk = Quirk::kDeepSeekV3,
                             .unrotated = 192,
                             .unsupported_scores = kIndexer}),
      text({"gpt_oss"}, {.head_dim = 64,
                         .base = 1.5e5,
                         .length = 131072,
                         .usual_block = kGptOssBlock,
                         .unsupported_scores = kLearnedSinks}),
      text({"olmo", "olmo2"}, {.length = 2048}),
      text({"olmoe"}, {.hidden_size = 2048, .heads = 16, .length = 4096}),
      text({"flex_olmo"}, {.base = 5e5, .length = 4096}),
      text({"olmo3"}, {.base = 5e5, .length = 2048, .layers = 32, .quirk = Quirk::kOlmo3}),
      text({"smollm3"},
           {.hidden_size = 2048, .heads = 16, .base = 2e6, .layers = 36, .quirk = Quirk::kSmolLm3}),
      text({"granite", "granitemoe", "granitemoeshared"}, {.length = 2048, .quirk = Quirk::kGranite}),
      text({"granitemoehybrid"}, {.length = 2048, .quirk = Quirk::kGraniteHybrid}),
      text({"cohere"}, {.hidden_size = 8192, .heads = 64, .base = 5e5, .length = 8192, .pairing = kAdjacent}),
      text({"cohere2"}, {.hidden_size = 8192,
                         .heads = 64,
                         .length = 8192,
                         .layers = 40,
                         .pairing = kAdjacent,
                         .quirk = Quirk::kCohere2}),
      text({"exaone4"}, {.length = 2048, .layers = 32, .quirk = Quirk::kExaone4}),
      text({"stablelm"}, {.hidden_size = 2560, .length = 4096, .partial = 0.25}),
      text({"phi"}, {.hidden_size = 2048, .length = 2048, .partial = 0.5}),
      text({"phimoe"}, {.base = 1e6, .length = 131072}),
      text({"persimmon"}, {.heads = 64, .length = 16384, .partial = 0.5}),
      text({"nemotron"}, {.hidden_size = 6144, .heads = 48, .length = 4096, .partial = 0.5}),
      text({"glm", "glm4"}, {.head_dim = 128, .length = 131072, .partial = 0.5, .pairing = kAdjacent}),
      text({"glm4_moe"}, {.heads = 96, .length = 131072, .partial = 0.5}),
      text({"starcoder2"}, {.hidden_size = 3072, .heads = 24, .length = 4096}),
      text({"falcon"}, {.hidden_size = 4544, .heads = 71, .length = 2048, .quirk = Quirk::kFalcon}),
      text({"ernie4_5"}, {.head_dim = 128, .base = 5e5, .length = 131072, .pairing = kAdjacent}),
      text({"ernie4_5_moe"},
           {.hidden_size = 2560, .heads = 20, .base = 5e5, .length = 131072, .pairing = kAdjacent}),
      text({"hunyuan_v1_dense", "hunyuan_v1_moe"}, {.length = 2048, .quirk = Quirk::kHunyuan}),
      text({"minimax_m2"},
           {.head_dim = 128, .base = 5e6, .length = 196608, .partial = 1, .quirk = Quirk::kRotaryDim}),
      text({"qwen3_next"}, {.head_dim = 256, .layers = 48, .partial = 0.25, .quirk = Quirk::kHybrid}),
      text({"mllama_text_model"}, {.base = 5e5, .length = 131072, .layers = 40, .quirk = Quirk::kMllama}),
      text({"seed_oss"}, {.head_dim = 128, .length = 524288}),
      text({"apertus"}, {.base = 1.2e7, .length = 65536, .usual_block = kApertusBlock}),
      text({"arcee"}, {.hidden_size = 2560, .length = 4096}),
      text({"helium"}, {.head_dim = 128, .base = 1e5, .length = 4096, .pairing = kAdjacent}),
      text({"bitnet"}, {.hidden_size = 2560, .heads = 20, .base = 5e5, .length = 2048}),
      text({"lfm2"}, {.hidden_size = 2560, .base = 1e6, .length = 128000}),
      text({"dots1"}, {.hidden_size = 4608, .length = 2048}),
      text({"internlm2"}, {.length = 2048}),
  };
}

// Models that put image or audio tokens into a 1-D language model, as text. A wrapper that is not listed is
// refused, since it may place them otherwise.
std::vector<Family> wrapper_families() {
  const auto around = [](std::string_view text_type, std::vector<std::string_view> types,
                         bool may_be_flat = false) {
    return Family{.types = std::move(types), .text_type = text_type, .may_be_flat = may_be_flat};
  };
  return {
      around("llama", {"llava_next", "llava_next_video", "video_llava", "vipllava", "perception_lm",
                       "deepseek_vl", "janus", "multi_modality", "internvl_chat", "voxtral"}),
      around("qwen2", {"llava_onevision", "internvl", "got_ocr2", "ovis2", "fast_vlm", "video_llama_3",
                       "qwen2_audio"}),
      around("qwen3", {"llava_onevision1_5", "lighton_ocr", "qianfan_ocr"}),
      around("mistral", {"idefics2"}),
      around("cohere2", {"aya_vision", "cohere2_vision"}),
      around("gemma", {"paligemma"}),
      around("granite", {"granite_speech"}),
      around("lfm2", {"lfm2_vl"}),
      around("mllama_text_model", {"mllama"}),
      around("qwen3_5_text", {"minicpmv4_6"}),
      around("llama", {"minicpmv", "minicpmo", "llava_llama"}, true),
      around("qwen2", {"llava_qwen2", "llava_qwen"}, true),
      around("mistral", {"llava_mistral"}, true),
  };
}

}  // namespace polyrope
