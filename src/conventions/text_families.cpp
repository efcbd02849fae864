#include <utility>

#include "conventions/families.h"

namespace polyrope {

std::vector<Family> text_families() {
  const auto text = [](std::vector<std::string_view> types, LanguageFacts facts,
                       Network network = Network::kNone) {
    return Family{.types = std::move(types), .language = std::move(facts), .network = network};
  };
  return {
      text({"llama"}, {.length = 2048}, Network::kLlama),
      text({"mistral", "ministral"}, {.length = 131072}),
      text({"mixtral"}, {.base = 1e6, .length = 131072}),
      text({"ministral3"}, {.head_dim = 128, .length = 262144, .quirk = Quirk::kMinistral3}),
      text({"qwen2"}, {}, Network::kQwen2),
      text({"qwen2_moe"}, {.hidden_size = 2048, .heads = 16}),
      text({"qwen3"}, {.head_dim = 128}, Network::kQwen3),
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
                             .pairing = Pairing::kAdjacent,
                             .quirk = Quirk::kLlama4}),
      text({"phi3"}, {.hidden_size = 3072, .length = 4096, .partial = 1, .quirk = Quirk::kPhi3}),
      text({"gpt_neox"},
           {.hidden_size = 6144, .heads = 64, .length = 2048, .partial = 0.25, .quirk = Quirk::kGptNeoX}),
      text({"gptj"}, {.heads = 16, .length = 2048, .pairing = Pairing::kAdjacent, .quirk = Quirk::kGptJ}),
      text({"deepseek_v2"}, {.length = 2048, .pairing = Pairing::kAdjacent, .quirk = Quirk::kDeepSeekV2}),
      text({"deepseek_v3", "kimi_k2"},
           {.length = 4096, .pairing = Pairing::kAdjacent, .quirk = Quirk::kDeepSeekV3}),
  };
}

}  // namespace polyrope
