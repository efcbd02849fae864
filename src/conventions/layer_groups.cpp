// The families whose layers do not all rotate alike.
#include <utility>

#include "base/bounds.h"
#include "conventions/rope_source.h"
#include "rotary/scaled_frequencies.h"

namespace polyrope {
namespace {

// The layers whose entry in `listed` passes `marks`. Without a list: the last layer of every `period` if
// `last` is true, and all the others if it is false.
template <class Marks>
std::vector<int> layers_where(const Field& listed, Marks marks, int count, int period, bool last) {
  const std::vector<Field> entries = listed ? listed.items() : std::vector<Field>();
  listed.expect(entries.empty() || std::ssize(entries) >= count,
                fmt::format("a list of the {} layers", count));
  require_positive("the period of the layer types", period);
  std::vector<int> layers;
  for (int layer = 0; layer < count; ++layer) {
    if (entries.empty() ? ((layer + 1) % period == 0) == last : marks(entries[layer]))
      layers.push_back(layer);
  }
  return layers;
}

std::vector<int> layers_without_full_attention(const Field& text, int count, int period) {
  const auto marks = [](const Field& type) { return type.as<std::string>() != "full_attention"; };
  return layers_where(text["layer_types"], marks, count, period, false);
}

LayerGroup llama4_unrotated_layers(const Field& text, const Convention& convention) {
  const auto marks = [](const Field& rotates) { return rotates.as<int>() == 0; };
  LayerGroup group{.layers = layers_where(text["no_rope_layers"], marks, convention.layer_count,
                                          text["no_rope_layer_interval"].value_or(4), true),
                   .rotary = {.head_dim = convention.rotary.head_dim, .width = 0}};
  // The first files hold a number here, and later ones a truth value.
  const Field tuning = text["attn_temperature_tuning"];
  if (tuning.is_number() ? tuning.as<int>() != 0 : tuning.value_or(true)) {
    group.rotary.query_gain = {.beta = text["attn_scale"].value_or(0.1),
                               .period = text["floor_scale"].value_or(8192.0),
                               .offset = 1};
  }
  return group;
}

LayerGroup gemma_sliding_layers(const RopeSource& full, const Convention& convention) {
  const Field& text = full.text;
  const RopeSource sliding{text, full.facts, text["rope_parameters"]["sliding_attention"]};
  LayerGroup group{.layers = layers_without_full_attention(text, convention.layer_count,
                                                           text["sliding_window_pattern"].value_or(6)),
                   .rotary = read_rotary(sliding),
                   .scaling = read_scaling(sliding)};
  group.rotary.base = (sliding.block["rope_theta"] | text["rope_local_base_freq"]).value_or(1e4);
  require(!needs_trained_length(group.scaling.type) ||
              (group.scaling.type == Scaling::kDynamicNtk ? sliding.longest() : sliding.original_length()) ==
                  convention.trained_length,
          "{} has a trained length of its own, which is not supported", sliding.block);
  // Gemma 4 ends with full attention, whatever the list says.
  if (full.facts.quirk == Quirk::kGemma4) std::erase(group.layers, convention.layer_count - 1);
  return group;
}

void widen_gemma4_full_layers(const RopeSource& full, Convention& convention) {
  const Field overrides = full.text["per_layer_config"];
  Field head_dim = full.text["global_head_dim"];
  for (const std::string& layer : overrides.keys()) head_dim = overrides[layer]["head_dim"] | head_dim;
  Rotary& rotary = convention.rotary;
  rotary.head_dim = head_dim.value_or(overrides ? rotary.head_dim : 512);
  if (!full.block) convention.scaling = {.type = Scaling::kProportional, .fraction = 0.25};
  if (convention.scaling.type != Scaling::kProportional) return;
  // The unrotated pairs become a section, so that they stay unrotated if the user replaces the scaling.
  require_within("partial_rotary_factor", convention.scaling.fraction, 0, 1);
  const int rotated = static_cast<int>(convention.scaling.fraction * rotary.pairs());
  rotary.sections = {{"t", rotated}, {kNoAxis, rotary.pairs() - rotated}};
  const double factor = convention.scaling.factor;
  convention.scaling = {.type = factor == 1 ? Scaling::kNone : Scaling::kLinear, .factor = factor};
}

LayerGroup differing_layers(const RopeSource& source, const Convention& convention) {
  switch (source.facts.quirk) {
    case Quirk::kLlama4:
      return llama4_unrotated_layers(source.text, convention);
    case Quirk::kGemma3:
    case Quirk::kGemma4:
      return gemma_sliding_layers(source, convention);
    case Quirk::kHybrid:
      return {.layers = layers_without_full_attention(source.text, convention.layer_count,
                                                      source.text["full_attention_interval"].value_or(4)),
              .rotary = {.head_dim = convention.rotary.head_dim, .width = 0},
              .has_attention = false};
    default:
      return {};
  }
}

}  // namespace

void read_layer_groups(const RopeSource& source, Convention& convention) {
  if (LayerGroup group = differing_layers(source, convention); !group.layers.empty()) {
    convention.layer_groups.push_back(std::move(group));
  }
  if (source.facts.quirk == Quirk::kGemma4) widen_gemma4_full_layers(source, convention);
}

}  // namespace polyrope
