// What a design and a scaling do to a model's perplexity and to its recall, length by length.
#pragma once

#include <string>
#include <vector>

#include "tools/measure/comparison_flags.h"
#include "tools/measure/trial.h"

namespace polyrope::cli {

struct LengthFlags {
  std::string text;
  std::vector<Index> lengths;
  TrialOptions trial;
  bool against_f32 = false;

  /// All but `text`.
  void add_to(CLI::App& program);
};

/// Prints a row for each length, design and scaling.
void measure_lengths(const ComparisonFlags& compared, const LengthFlags& flags);

}  // namespace polyrope::cli
