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

// The layers that have full attention, or those that do not.
std::vector<int> layers_by_type(const Field& text, const Convention& convention, const Field& period,
                                int usual_period, bool full) {
  const auto marks = [&](const Field& type) { return (type.as<std::string>() == "full_attention") == full; };
  const Field types = text["layer_types"];
  return layers_where(types, marks, convention.layer_count,
                      types ? usual_period : period.value_or(usual_period), full);
}

LayerGroup unrotated(std::vector<int> layers, const Convention& convention) {
  return {.layers = std::move(layers), .rotary = {.head_dim = convention.rotary.head_dim, .width = 0}};
}

LayerGroup no_rope_layers(const Field& text, const Convention& convention) {
  // Despite the key's name, 1 marks a layer that rotates.
  const auto marks = [](const Field& rotates) { return rotates.as<int>() == 0; };
  return unrotated(layers_where(text["no_rope_layers"], marks, convention.layer_count,
                                text["no_rope_layer_interval"].value_or(4), true),
                   convention);
}

LayerGroup cross_attention_layers(const Field& text, const Convention& convention) {
  const Field listed = text["cross_attention_layers"];
  std::vector<int> layers = listed ? listed.list<int>() : std::vector{3, 8, 13, 18, 23, 28, 33, 38};
  std::erase_if(layers, [&](int layer) { return layer >= convention.layer_count; });
  return unrotated(std::move(layers), convention);
}

LayerGroup llama4_unrotated_layers(const Field& text, const Convention& convention) {
  LayerGroup group = no_rope_layers(text, convention);
  // The first files hold a number here, and later ones a truth value.
  const Field tuning = text["attn_temperature_tuning"];
  if (tuning.is_number() ? tuning.as<int>() != 0 : tuning.value_or(true)) {
    group.rotary.query_gain = {.beta = text["attn_scale"].value_or(0.1),
                               .period = text["floor_scale"].value_or(8192.0),
                               .offset = 1};
  }
  return group;
}

LayerGroup sliding_layers(const RopeSource& full, const Convention& convention) {
  const Field& text = full.text;
  const bool gemma = full.facts.quirk != Quirk::kOlmo3;
  const RopeSource sliding = full.sliding();
  LayerGroup group{
      .layers = layers_by_type(text, convention, text["sliding_window_pattern"], gemma ? 6 : 4, false),
      .rotary = read_rotary(sliding),
      .scaling = read_scaling(sliding)};
  if (gemma) group.rotary.base = gemma_sliding_base(sliding);
  require(!needs_trained_length(group.scaling.type) ||
              sliding.trained_length(group.scaling.type) == convention.trained_length,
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
  const Field& text = source.text;
  switch (source.facts.quirk) {
    case Quirk::kLlama4:
      return llama4_unrotated_layers(text, convention);
    case Quirk::kSmolLm3:
      return no_rope_layers(text, convention);
    case Quirk::kMllama:
      return cross_attention_layers(text, convention);
    case Quirk::kGemma3:
    case Quirk::kGemma4:
    case Quirk::kOlmo3:
      return sliding_layers(source, convention);
    case Quirk::kCohere2:
    case Quirk::kExaone4:
      // Without a window EXAONE 4 rotates every layer, and Command-R7B would rotate none.
      if (is_null(text, "sliding_window")) {
        text["sliding_window"].expect(source.facts.quirk != Quirk::kCohere2, "a number for this model_type");
        return {};
      }
      return unrotated(layers_by_type(text, convention, text["sliding_window_pattern"], 4, true), convention);
    case Quirk::kHybrid: {
      LayerGroup linear =
          unrotated(layers_by_type(text, convention, text["full_attention_interval"], 4, false), convention);
      linear.has_attention = false;
      return linear;
    }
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
