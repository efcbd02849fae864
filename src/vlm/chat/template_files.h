#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace polyrope::vlm {

/// What a checkpoint's files say about its chat format.
struct TemplateFiles {
  /// The file that holds the template. Empty if there is none.
  std::filesystem::path file;
  /// Unset also if the file lists named templates, and none is the default.
  std::optional<std::string> source;
  /// The variables bos_token, eos_token and the like.
  std::map<std::string, std::string> special_tokens;
};

/// Looks where transformers does: first in the processor's files if the model has a processor, then in the
/// tokenizer's.
TemplateFiles read_template_files(const std::filesystem::path& folder, bool has_processor);

}  // namespace polyrope::vlm
