#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/requests/chat_flags.h"
#include "tools/vlm/question.h"

namespace polyrope::cli {

/// The command line of polyrope-vlm.
struct AskFlags : ChatFlags {
  /// In the order of their flags.
  std::vector<Attachment> attachments;
  std::optional<std::string> offer;

  std::optional<std::string> prompt;
  std::optional<std::string> messages;
  bool interactive = false;
  std::optional<std::string> drawing;

  void add_to(CLI::App& program);
  /// Call it after parsing. It checks the flags against each other, and fills in the options that they imply.
  void finish();
};

}  // namespace polyrope::cli
