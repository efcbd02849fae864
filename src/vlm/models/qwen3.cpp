// Qwen3: Llama with QK-norm.
#include "vlm/models/chat_ml.h"
#include "vlm/models/family.h"

namespace polyrope::vlm {

Family qwen3_family() {
  return {.block = {.query_norm = "self_attn.q_norm", .key_norm = "self_attn.k_norm"},
          .max_window_layers = 28,
          .usual_template = kChatMl};
}

}  // namespace polyrope::vlm
