#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "polyrope/angles.h"
#include "polyrope/pictures.h"
#include "polyrope/placement.h"
#include "polyrope/rotary.h"
#include "polyrope/scaling.h"

namespace polyrope {

/// Which part of a model: the language model or the vision encoder.
enum class Tower { kLanguage, kVision };

struct LoadOptions {
  Tower tower = Tower::kLanguage;
};

struct TableOptions {
  /// Unset: the convention's own `rotary` and `scaling`. Where layers differ, angles() needs one.
  std::optional<int> layer;
  /// For scalings that depend on it. Unset: the largest coordinate + 1, or for a bare table, a short input.
  std::optional<double> length;
};

/// Layers that rotate differently from the rest, or not at all.
struct LayerGroup {
  std::vector<int> layers;
  Rotary rotary;
  Scaling scaling = {.type = Scaling::kNone};
  /// Unset: the convention's own.
  std::optional<double> score_gain;
  /// False for layers without softmax attention, such as Qwen3.5's linear ones, which never need angles.
  bool has_attention = true;

  bool operator==(const LayerGroup&) const = default;
};

/// All that a model does with positions, as plain data. Load one, or write one:
///
///     Convention{.rotary = {.head_dim = 64, .sections = {{"t", 8}, {"h", 12}, {"w", 12}}}}
struct Convention {
  std::string name = "custom";
  Rotary rotary;
  Scaling scaling;
  /// The positions that the model saw before any extension; 0 if unknown.
  double trained_length = 0;
  Placement placement;
  PictureSettings pictures;
  std::vector<LayerGroup> layer_groups;
  /// The number of layers, or 0 if it is unknown. A layer index past it is refused.
  int layer_count = 0;
  /// The model's softmax scale over 1 / sqrt(head_dim). attend() applies it unless it is given a scale.
  double score_gain = 1;
  /// Soft-capping (attn_logit_softcapping): a scaled score s becomes cap tanh(s / cap). 0: none.
  double score_cap = 0;
  /// Names what else the model does to its scores. attend() refuses a convention that has anything here.
  std::string unsupported_scores;

  /// Reads a preset's name, a convention's own JSON file, a Hugging Face config.json or a checkpoint folder.
  static Convention load(const std::filesystem::path& source, const LoadOptions& options = {});
  static std::vector<std::string> presets();

  static Convention from_json(std::string_view text, const LoadOptions& options = {});
  /// States every value that decides a coordinate or an angle, whether or not it is the default.
  std::string to_json() const;

  /// Replaces the pair counts of the sections (mrope_section), in their order, and nothing else.
  void set_sections(const std::vector<int>& pairs);
  /// Fits the design to heads of another width. The rotated channels and each section keep their share, to
  /// the nearest pair. Refused where each pair has a value of its own, as learned frequencies do.
  void set_head_dim(int head_dim);
  /// If transformers' mrope_section cannot express the axis split, says what it would do with these numbers.
  std::optional<std::string> sections_warning() const;

  /// The names of the columns of the coordinates.
  std::vector<std::string> axes() const { return rotary.axis_names(); }
  /// The index in `layer_groups` of the group that holds a layer, if any does.
  std::optional<Index> group_of(std::optional<int> layer) const;
  /// Whether attention layers differ in their tables or score gains, so that angles need a layer.
  bool layers_differ() const;
  RotaryTable table(const TableOptions& options = {}) const;
  /// The angles of coordinates that the caller has chosen (position_ids).
  Angles angles(const Eigen::Ref<const Coordinates>& coordinates, const TableOptions& options = {}) const;
  /// Whether the frequencies of any layer change as a sequence grows.
  bool depends_on_length() const;
  /// A warning if `length` is more than the tiered scaling can serve without fine-tuning.
  std::optional<std::string> warning_at(double length) const;

  /// A hash of all that decides coordinates and angles, which is never 0. It leaves out the name, the image
  /// settings and what is done to scores.
  std::uint64_t fingerprint() const;
  /// Throws, naming the field, unless the fields agree with each other.
  void validate() const;

  bool operator==(const Convention&) const = default;
};

}  // namespace polyrope
