#pragma once

#include <fmt/format.h>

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

  void add_to(CLI::App& command);

  /// Those that have one value, even where a command compares designs.
  void add_shared_to(CLI::App& command);

  void apply_to(Convention& convention) const;

  /// What apply_to() does to `original`, in words. Its own width or split is no change.
  std::vector<std::string> changes_to(const Convention& original) const;
};

/// `text`, and any changes after it in brackets.
std::string with_changes(const std::string& text, const std::vector<std::string>& changes);

/// The flags that choose among a model's rotary tables.
struct TableFlags {
  Tower tower = Tower::kLanguage;
  std::optional<int> layer;

  void add_table_flags_to(CLI::App& command);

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

  void add_to(CLI::App& command);

  Convention load() const;

  Convention load_for_angles() const;
};

/// Call it once a command has succeeded, so that a refusal stays the only message.
inline void warn_if_too_long(const Convention& convention, double length) {
  warn(convention.warning_at(length).value_or(""));
}

}  // namespace polyrope::cli
