#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "polyrope/vlm/chat.h"
#include "tools/common/load_flags.h"
#include "tools/common/model_flags.h"
#include "tools/vlm/question.h"

namespace polyrope::cli {

struct SamplingFlags {
  std::optional<double> temperature;
  std::optional<Index> top_k;
  std::optional<double> top_p;
  std::optional<double> repetition_penalty;
  std::optional<std::uint64_t> seed;

  void add_to(CLI::App& command);
  /// `usual` with these flags applied. A flag that means nothing to greedy decoding turns sampling on.
  vlm::Sampling over(vlm::Sampling usual) const;
};

/// The command line of polyrope-vlm.
struct AskFlags {
  LoadFlags load;
  std::optional<std::string> convention;
  ConventionFlags convention_changes;

  /// In the order of their flags.
  std::vector<Attachment> attachments;
  VideoOptions video;
  std::optional<double> keep;
  std::optional<std::string> offer;

  std::optional<std::string> prompt;
  std::optional<std::string> messages;
  std::optional<std::string> chat_template;
  /// Each is NAME=VALUE.
  std::vector<std::string> template_variables;
  bool interactive = false;
  vlm::ChatOptions chat;
  vlm::AnswerOptions answer;
  SamplingFlags sampling;
  std::optional<std::string> drawing;

  void add_to(CLI::App& program);
  /// Call it after parsing. It checks the flags against each other, and fills in the options that they imply.
  void finish();
};

}  // namespace polyrope::cli
