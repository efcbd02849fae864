#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/require.h"
#include "conventions/scores.h"
#include "polyrope/convention.h"
#include "tools/common/program.h"

namespace polyrope::cli {

/// The flags that change a model's convention. Every program that takes a model has them.
struct ConventionFlags {
  std::vector<int> sections;
  std::optional<std::string> scaling;
  std::optional<double> trained_length;
  std::optional<int> head_dim;

  void add_to(CLI::App& command) {
    add_list(command, "--sections", sections, "Replace the axis split, counted in pairs: 8,28,28");
    command.add_option("--scaling", scaling, "Replace the scaling: none, linear:4, yarn:factor=4,axis=t");
    add_shared_to(command);
  }

  /// Those that have one value, even where a command compares designs.
  void add_shared_to(CLI::App& command) {
    command.add_option("--trained-length", trained_length, "Replace the length that a scaling extends");
    command.add_option("--head-dim", head_dim, "Fit the convention to heads of this many channels");
  }

  void apply_to(Convention& convention) const {
    if (head_dim) convention.set_head_dim(*head_dim);
    if (!sections.empty()) convention.set_sections(sections);
    if (scaling) replace_scaling(convention, Scaling::parse(*scaling));
    if (trained_length) convention.trained_length = *trained_length;
    convention.validate();
    if (!sections.empty()) warn(convention.sections_warning().value_or(""));
  }

  /// What apply_to() does to `original`, in words. Its own width or split is no change.
  std::vector<std::string> changes_to(const Convention& original) const {
    std::vector<std::string> changes;
    if (head_dim && *head_dim != original.rotary.head_dim)
      changes.push_back(fmt::format("head_dim {}", *head_dim));
    if (!sections.empty() &&
        !std::ranges::equal(sections, original.rotary.sections, {}, {}, &Section::pairs)) {
      changes.push_back(fmt::format("split changed to {}", fmt::join(sections, ",")));
    }
    if (scaling) changes.push_back("scaling " + *scaling);
    if (trained_length) changes.push_back(fmt::format("trained length {}", *trained_length));
    return changes;
  }
};

/// `text`, and any changes after it in brackets.
inline std::string with_changes(const std::string& text, const std::vector<std::string>& changes) {
  return changes.empty() ? text : fmt::format("{} ({})", text, fmt::join(changes, "; "));
}

/// The flags that choose among a model's rotary tables.
struct TableFlags {
  Tower tower = Tower::kLanguage;
  std::optional<int> layer;

  void add_table_flags_to(CLI::App& command) {
    add_choice(command, "--tower", tower, {{"language", Tower::kLanguage}, {"vision", Tower::kVision}},
               "The language model (default) or the vision encoder");
    command.add_option("--layer", layer, "That layer's table, where layers differ");
  }

  /// For a command that makes angles, which must not guess the layer.
  void require_layer(const Convention& convention) const {
    require(layer || !convention.layers_differ(),
            "the layers of {} have different rotary tables: choose one with --layer N", convention.name);
  }
};

inline constexpr const char* kModelForms =
    "A preset, a config.json, a checkpoint folder or a convention's JSON";

/// The flags that choose one rotary table of a model.
struct ModelFlags : TableFlags {
  std::string model;
  ConventionFlags changes;

  void add_to(CLI::App& command) {
    command.add_option("--model", model, kModelForms)->required();
    add_table_flags_to(command);
    changes.add_to(command);
  }

  Convention load() const {
    Convention convention = Convention::load(model, {.tower = tower});
    changes.apply_to(convention);
    return convention;
  }

  Convention load_for_angles() const {
    Convention convention = load();
    require_layer(convention);
    return convention;
  }
};

/// Call it once a command has succeeded, so that a refusal stays the only message.
inline void warn_if_too_long(const Convention& convention, double length) {
  warn(convention.warning_at(length).value_or(""));
}

}  // namespace polyrope::cli
