#pragma once

#include <optional>
#include <string>

#include "tools/common/design.h"
#include "tools/common/load_flags.h"
#include "tools/common/prompt_flags.h"
#include "tools/requests/sampling_fields.h"

namespace polyrope::cli {

struct SamplingFlags : SamplingFields {
  void add_to(CLI::App& command) {
    command.add_option("--temperature", temperature,
                       "0 is greedy. Default: the checkpoint's, or 0 with --json");
    command.add_option("--top-k", top_k, "Sample among this many tokens; 0 for all");
    command.add_option("--top-p", top_p, "Sample among the likeliest tokens that have this probability");
    command.add_option("--min-p", min_p,
                       "Sample among tokens with at least this share of the top probability");
    command.add_option("--repetition-penalty", repetition_penalty, "Above 1 discourages repeats");
    command.add_option("--presence-penalty", presence_penalty,
                       "Lowers the logits of the answer's tokens; -2 to 2");
    command.add_option("--frequency-penalty", frequency_penalty, "The same, once for each occurrence");
    command.add_option("--seed", seed, "The same seed gives the same answer. Default: 0");
  }
};

/// The flags of a program that chats: which model it loads, and how that answers.
struct ChatFlags : PromptFlags {
  LoadFlags load;
  SamplingFlags sampling;
  std::optional<std::string> convention;
  ConventionFlags convention_changes;

  /// All but `load`, which a program lists before its own flags.
  void add_chat_flags_to(CLI::App& program) {
    add_prompt_flags_to(program);
    sampling.add_to(program);
    program.add_option("--convention", convention, kConventionHelp);
    convention_changes.add_to(program);
  }

  /// Downloads the checkpoint if need be, and loads it.
  vlm::Model load_model() const {
    const auto [folder, design] = load.locate_and(
        [&](const std::filesystem::path& files) {
          return design_for(Convention::load(files), convention, convention_changes);
        },
        [&](const std::filesystem::path& files) { vlm::check_chat(files, chat); });
    return load.load(folder).with_convention(design.convention);
  }
};

}  // namespace polyrope::cli
