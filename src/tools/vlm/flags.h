#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "polyrope/vlm/engine.h"
#include "tools/requests/chat_flags.h"
#include "tools/vlm/question.h"

namespace polyrope::cli {

/// The command line of polyrope-vlm.
struct AskFlags : ChatFlags {
  /// In the order of their flags.
  std::vector<Attachment> attachments;
  std::optional<std::string> offer;

  std::optional<std::string> prompt;
  std::optional<std::string> prompt_file;
  std::optional<std::string> messages;
  bool interactive = false;
  std::optional<std::string> drawing;
  std::optional<std::string> save;
  std::optional<std::string> resume;

  std::optional<std::string> batch;
  vlm::EngineOptions engine;

  void add_to(CLI::App& program);
  /// Call it after parsing. It checks the flags against each other, and fills in the options that they imply.
  void finish();
};

bool names_standard_input(const std::filesystem::path& file);

}  // namespace polyrope::cli
