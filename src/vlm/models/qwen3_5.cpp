// Qwen3.5: Qwen3-VL without DeepStack. Most decoder layers are Gated DeltaNet, and the others' attention is
// gated.
#include "vlm/models/chat_ml.h"
#include "vlm/models/family.h"

namespace polyrope::vlm {

Family qwen3_5_family() {
  Family family = qwen3_vl_family();
  family.norms.kind = NormStyle::kRmsPlusOne;
  family.gated_attention = true;
  family.usual_template =
      std::string(kChatMl) + R"({{ '<think>\n\n</think>\n\n' if add_generation_prompt }})";
  family.turn_marker = "<|im_start|>";
  family.encoder.deepstack_merger.clear();
  return family;
}

}  // namespace polyrope::vlm
