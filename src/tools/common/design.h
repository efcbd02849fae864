#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tools/common/model_flags.h"

namespace polyrope::cli {

/// As the value of a flag that may be repeated: what the model has without the flag.
inline constexpr const char* kOwn = "own";

/// A convention, and what a table or a figure calls it.
struct Design {
  std::string name;
  Convention convention;
  /// What flags did to it, as ConventionFlags::changes_to() words it.
  std::vector<std::string> changes;

  /// "qwen3-vl (split changed to 16,24,24)".
  std::string full_name() const { return with_changes(name, changes); }
  Design changed(const ConventionFlags& flags) const;
};

/// For a source that Convention::load() has accepted.
bool is_preset(const std::string& source);

inline constexpr const char* kConventionHelp =
    "Another convention for the language model: a JSON file or a preset, or own";

/// The design that `source` names, for a checkpoint whose convention is `own`. Without a source, or with
/// kOwn, it is that one. A preset is fitted to the checkpoint's head_dim, and with --head-dim so is a file.
/// It needs no weights, so a design that does not fit is refused before they are read.
Design design_for(const Convention& own, const std::optional<std::string>& source,
                  const ConventionFlags& flags);

/// ConventionFlags for a command that compares designs: --sections and --scaling may be repeated.
struct VariantFlags {
  std::vector<std::string> sections;
  std::vector<std::string> scalings;
  /// What all designs share: the trained length and head_dim. Apply it before the rest.
  ConventionFlags common;

  void add_to(CLI::App& command);
  /// The design with each split.
  std::vector<Design> splits_of(const Design& design) const;
  /// The design with each split and each scaling.
  std::vector<Design> variants_of(const Design& design) const;
};

/// The values of a repeated flag, or kOwn if it was not given.
std::vector<std::string> or_own(const std::vector<std::string>& values);

}  // namespace polyrope::cli
