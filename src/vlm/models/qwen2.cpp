// Qwen2 and Qwen2.5: Llama with a bias on queries, keys and values.
#include "vlm/models/chat_ml.h"
#include "vlm/models/family.h"

namespace polyrope::vlm {

Family qwen2_family() {
  return {.qkv_bias = true, .max_window_layers = 28, .usual_template = helpful_chat_ml()};
}

}  // namespace polyrope::vlm
