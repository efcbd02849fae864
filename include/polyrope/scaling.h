#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace polyrope {

/// In positions, not tokens.
struct Lengths {
  double trained = 0;  ///< what the model saw before any extension; 0 if unknown
  double current = 0;  ///< the largest coordinate + 1
};

/// A context extension (rope_scaling): it changes the frequencies and may add a gain.
/// docs/conventions.md has the formulas.
///
///     Scaling{.type = Scaling::kYarn, .factor = 4, .axis = "t"}
struct Scaling {
  enum Type {
    kAutomatic,  ///< kTiered if the trained length is known, else kNone
    kNone,
    kLinear,
    kNtk,
    kDynamicNtk,
    kTiered,
    kYarn,
    kLlama3,
    kLongRope,
    kProportional,
  };

  Type type = kAutomatic;
  double factor = 1;
  /// The one axis to stretch. Empty: all of them.
  std::string axis;
  /// YaRN and LongRoPE: replaces the gain that they would compute (attention_factor).
  std::optional<double> gain;

  // YaRN. Pairs that make over beta_fast rotations within the trained length stay; under beta_slow they
  // stretch.
  double beta_fast = 32;
  double beta_slow = 1;
  bool truncate = true;
  double mscale = 0;
  double mscale_all_dim = 0;

  // Llama 3: the same two thresholds.
  double low_freq_factor = 1;
  double high_freq_factor = 4;

  // LongRoPE: a divisor for each pair, within the trained length and past it.
  std::vector<double> short_factor;
  std::vector<double> long_factor;

  // Tiered: caps on the stretched base and on the scale.
  std::optional<double> max_base;
  std::optional<double> max_factor;

  /// Proportional: the share of the pairs that rotate (partial_rotary_factor).
  double fraction = 1;

  /// Reads a command-line flag: "none", "linear:4", "yarn:factor=4,beta_fast=16,axis=t".
  static Scaling parse(std::string_view text);

  /// `type`, with kAutomatic decided.
  Type type_for(double trained_length) const;
  bool depends_on_length(double trained_length) const;

  bool operator==(const Scaling&) const = default;
};

/// As JSON and flags spell it.
std::string_view name_of(Scaling::Type type);

}  // namespace polyrope
