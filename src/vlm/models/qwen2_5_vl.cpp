// Qwen2.5-VL: Qwen2-VL whose vision encoder has window attention, RMS norms and a gated MLP.
#include "vlm/models/family.h"

namespace polyrope::vlm {

Family qwen2_5_vl_family() {
  Family family = qwen2_vl_family();
  family.encoder.block.mlp_inputs = {"mlp.gate_proj", "mlp.up_proj"};
  family.encoder.block.mlp_output = "mlp.down_proj";
  family.encoder.block.gated_mlp = true;
  family.encoder.norms.kind = NormStyle::kRms;
  family.encoder.defaults = {
      .depth = 32, .mlp_width = 3420, .activation = "silu", .full_attention_blocks = {7, 15, 23, 31}};
  family.mark_units = MarkUnits::kResizedPixels;
  return family;
}

}  // namespace polyrope::vlm
