#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tools/common/design.h"
#include "tools/common/load_flags.h"
#include "tools/common/prompt_flags.h"
#include "tools/vlm/question.h"

namespace polyrope::cli {

struct SamplingFlags {
  std::optional<double> temperature;
  std::optional<Index> top_k;
  std::optional<double> top_p;
  std::optional<double> min_p;
  std::optional<double> repetition_penalty;
  std::optional<double> presence_penalty;
  std::optional<double> frequency_penalty;
  std::optional<std::uint64_t> seed;

  void add_to(CLI::App& command);
  /// `usual` with these flags applied. A flag that means nothing to greedy decoding turns sampling on.
  vlm::Sampling over(vlm::Sampling usual) const;
};

/// The command line of polyrope-vlm.
struct AskFlags : PromptFlags {
  LoadFlags load;
  std::optional<std::string> convention;
  ConventionFlags convention_changes;

  /// In the order of their flags.
  std::vector<Attachment> attachments;
  std::optional<std::string> offer;

  std::optional<std::string> prompt;
  std::optional<std::string> messages;
  bool interactive = false;
  SamplingFlags sampling;
  std::optional<std::string> drawing;

  void add_to(CLI::App& program);
  /// Call it after parsing. It checks the flags against each other, and fills in the options that they imply.
  void finish();
};

}  // namespace polyrope::cli
