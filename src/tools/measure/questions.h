// How well a model answers questions about images and videos, design by design.
#pragma once

#include <string>

#include "tools/common/prompt_flags.h"
#include "tools/measure/comparison_flags.h"
#include "tools/measure/matching.h"

namespace polyrope::cli {

struct QuestionFlags : PromptFlags {
  std::string file;
  Match match = Match::kContains;

  /// All but `file`.
  void add_to(CLI::App& program);
};

/// Prints a row for each design. The later ones are compared with the first, question by question.
void measure_questions(const ComparisonFlags& compared, const QuestionFlags& flags);

}  // namespace polyrope::cli
