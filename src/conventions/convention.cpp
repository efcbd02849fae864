#include "polyrope/convention.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <set>

#include "base/bounds.h"
#include "conventions/layers.h"
#include "conventions/limits.h"
#include "conventions/own_json.h"
#include "rotary/scaled_frequencies.h"

namespace polyrope {
namespace {

// Whether a test holds for the convention's own scaling or for that of any group.
template <class Test>
bool any_scaling(const Convention& convention, Test test) {
  return test(convention.scaling) ||
         std::any_of(convention.layer_groups.begin(), convention.layer_groups.end(),
                     [&](const LayerGroup& group) { return test(group.scaling); });
}

void require_layer(const Convention& convention, int layer) {
  require_within("the layer", layer, 0,
                 (convention.layer_count > 0 ? convention.layer_count : kMaxLayers) - 1);
}

void require_pixels(std::string_view field, const PixelLimits& limits) {
  require(limits.min > 0 && limits.min <= limits.max,
          "pictures.{} run from {} to {}, but the least must be positive and no more than the most", field,
          limits.min, limits.max);
}

// Every layer reads the same coordinates, so a group takes the convention's axes.
Rotary rotary_of(const Convention& convention, const LayerGroup& group) {
  Rotary own = group.rotary;
  if (own.axes.empty()) own.axes = convention.axes();
  require(own.axes == convention.axes(), "layer {} has the axes {}, but must have the convention's: {}",
          group.layers.front(), fmt::join(own.axes, ", "), fmt::join(convention.axes(), ", "));
  return own;
}

}  // namespace

void PictureSettings::validate() const {
  require_within("pictures.patch", patch, 1, 1024);
  require_within("pictures.merge", merge, 1, 64);
  require_within("pictures.temporal_patch", temporal_patch, 1, 64);
  require_pixels("image_pixels", image_pixels);
  require_pixels("video_pixels", video_pixels);
  require_positive("pictures.video_fps", video_fps);
  require_positive("pictures.video_max_frames", video_max_frames);
  for (const double each : mean) require(std::isfinite(each), "pictures.mean must be finite");
  for (const double each : std) require_positive("pictures.std", each);
  require(window == 0 || window >= patch * merge,
          "pictures.window is {}, but must be 0 or at least a token's {} pixels", window, patch * merge);
  if (sizing == Sizing::kTiles) {
    require_within("pictures.tile", tile, patch * merge, 1 << 16);
    require_within("pictures.longest_side", longest_side, 1, 1 << 16);
  }
}

void Convention::validate() const {
  placement.validate();
  pictures.validate();
  require_within("layer_count", layer_count, 0, kMaxLayers);
  require_positive("score_gain", score_gain);
  require(std::isfinite(score_cap) && score_cap >= 0, "score_cap is {}, but must be finite and not negative",
          score_cap);
  rotary.table(scaling, {.trained = trained_length});

  require_within("the number of layer_groups", layer_groups.size(), 0, kMaxLayerGroups);
  std::set<int> grouped;
  for (const LayerGroup& group : layer_groups) {
    require(!group.layers.empty(), "a group in layer_groups lists no layers");
    for (const int layer : group.layers) {
      require_layer(*this, layer);
      require(grouped.insert(layer).second, "layer {} is in layer_groups twice", layer);
    }
    require_positive("the score_gain of a layer group", group.score_gain.value_or(1));
    table({.layer = group.layers.front()});
  }
}

std::optional<Index> Convention::group_of(std::optional<int> layer) const {
  if (!layer) return std::nullopt;
  require_layer(*this, *layer);
  for (Index group = 0; group < std::ssize(layer_groups); ++group) {
    const std::vector<int>& layers = layer_groups[group].layers;
    if (std::ranges::contains(layers, *layer)) return group;
  }
  return std::nullopt;
}

RotaryTable Convention::table(const TableOptions& options) const {
  const Lengths lengths{.trained = trained_length, .current = options.length.value_or(0)};
  const std::optional<Index> index = group_of(options.layer);
  const LayerGroup* group = index ? &layer_groups[*index] : nullptr;
  RotaryTable result =
      group ? rotary_of(*this, *group).table(group->scaling, lengths) : rotary.table(scaling, lengths);
  result.scores = {.gain = group ? group->score_gain.value_or(score_gain) : score_gain,
                   .cap = score_cap,
                   .unsupported = unsupported_scores};
  return result;
}

bool Convention::layers_differ() const {
  const auto if_dynamic = [&](const Scaling& each) {
    return each.depends_on_length(trained_length) ? std::optional(each) : std::nullopt;
  };
  return std::any_of(layer_groups.begin(), layer_groups.end(), [&](const LayerGroup& group) {
    if (!group.has_attention || group.layers.empty()) return false;
    const RotaryTable own = table({.layer = group.layers.front()}), others = table();
    return own != others || own.scores != others.scores || if_dynamic(group.scaling) != if_dynamic(scaling);
  });
}

void fail_without_layer(const Convention& convention) {
  fail(
      "the layers of {} have different rotary tables, so angles need a layer: give {{.layer = N}} in C++ or "
      "layer=N in Python",
      convention.name);
}

Angles Convention::angles(const Eigen::Ref<const Coordinates>& coordinates,
                          const TableOptions& options) const {
  if (!options.layer && layers_differ()) fail_without_layer(*this);
  require(coordinates.allFinite(), "positions must be finite");
  const double length = options.length.value_or(coordinates.size() == 0 ? 0 : coordinates.maxCoeff() + 1);
  auto resolved = std::make_shared<RotaryTable>(table({.layer = options.layer, .length = length}));
  const bool stretched =
      !options.length && depends_on_length() && *resolved != table({.layer = options.layer});
  return {std::move(resolved), coordinates, {.fingerprint = fingerprint(), .stretched = stretched}};
}

bool Convention::depends_on_length() const {
  return any_scaling(*this, [&](const Scaling& each) { return each.depends_on_length(trained_length); });
}

std::optional<std::string> Convention::warning_at(double length) const {
  const bool tiered = any_scaling(
      *this, [&](const Scaling& each) { return each.type_for(trained_length) == Scaling::kTiered; });
  if (!tiered || length <= kTieredReach * trained_length) return std::nullopt;
  return fmt::format(
      "a length of {} is over {} times the trained {}: the model needs long-context fine-tuning", length,
      kTieredReach, trained_length);
}

std::uint64_t Convention::fingerprint() const {
  // Normalize equivalent spellings, and leave out what decides no coordinate and no angle.
  Convention essence{
      .rotary = rotary, .scaling = scaling, .placement = placement, .layer_groups = layer_groups};
  for (LayerGroup& group : essence.layer_groups) group = {group.layers, group.rotary, group.scaling};
  essence.rotary.axes = axes();
  essence.rotary.width = 2 * rotary.pairs();
  essence.scaling.type = scaling.type_for(trained_length);
  if (any_scaling(*this,
                  [&](const Scaling& each) { return needs_trained_length(each.type_for(trained_length)); })) {
    essence.trained_length = trained_length;
  }
  // FNV-1a, because callers may store the result: it must not vary with the standard library.
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : json_without_defaults(essence)) hash = (hash ^ byte) * 0x100000001b3;
  return std::max<std::uint64_t>(hash, 1);
}

}  // namespace polyrope
