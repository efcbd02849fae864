#pragma once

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

  void add_to(CLI::App& command) {
    add_list(command, "--sections", sections, "Replace the axis split, counted in pairs: 8,28,28");
    command.add_option("--scaling", scaling, "Replace the scaling: none, linear:4, yarn:factor=4,axis=t");
    command.add_option("--trained-length", trained_length, "Replace the length that a scaling extends");
  }

  void apply_to(Convention& convention) const {
    if (!sections.empty()) convention.set_sections(sections);
    if (scaling) replace_scaling(convention, Scaling::parse(*scaling));
    if (trained_length) convention.trained_length = *trained_length;
    convention.validate();
    if (!sections.empty()) warn(convention.sections_warning().value_or(""));
  }
};

/// The flags that choose one rotary table of a model.
struct ModelFlags {
  std::string model;
  Tower tower = Tower::kLanguage;
  std::optional<int> layer;
  ConventionFlags changes;

  void add_to(CLI::App& command) {
    command
        .add_option("--model", model, "A preset, a config.json, a checkpoint folder or a convention's JSON")
        ->required();
    add_choice(command, "--tower", tower, {{"language", Tower::kLanguage}, {"vision", Tower::kVision}},
               "The language model (default) or the vision encoder");
    command.add_option("--layer", layer, "That layer's table, where layers differ");
    changes.add_to(command);
  }

  Convention load() const {
    Convention convention = Convention::load(model, {.tower = tower});
    changes.apply_to(convention);
    return convention;
  }

  /// As load(), for a command that makes angles, which must not guess the layer.
  Convention load_for_angles() const {
    Convention convention = load();
    require(layer || !convention.layers_differ(),
            "the layers of {} have different rotary tables: choose one with --layer N", convention.name);
    return convention;
  }
};

/// Call it once a command has succeeded, so that a refusal stays the only message.
inline void warn_if_too_long(const Convention& convention, double length) {
  warn(convention.warning_at(length).value_or(""));
}

}  // namespace polyrope::cli
