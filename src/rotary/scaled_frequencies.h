#pragma once

#include "polyrope/scaling.h"

namespace polyrope {

/// The tiered scaling serves this many trained lengths without fine-tuning.
inline constexpr double kTieredReach = 8;

/// A pair's place on a ladder: its frequency is proportional to base^(-step / steps).
struct LadderStep {
  double frequency = 0;
  double step = 0;
  double steps = 1;
  int pair = 0;
};

/// Throws unless the scaling can serve this many pairs, and sets no option that its type would ignore.
void validate_scaling(const Scaling& scaling, int pairs, double trained_length);
/// Whether a type of scaling reads the field of Scaling that has this name.
bool scaling_reads(Scaling::Type type, std::string_view key);
bool needs_trained_length(Scaling::Type type);

double scaled_frequency(const Scaling& scaling, const Lengths& lengths, double base, const LadderStep& entry);
double scaling_gain(const Scaling& scaling, double trained_length);
/// YaRN's correction for the flatter attention of a stretched ladder.
double yarn_magnitude(double factor, double weight);

}  // namespace polyrope
