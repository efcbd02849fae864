#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <opencv2/core/utility.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/require.h"
#include "polyrope/vlm/chat.h"
#include "tools/common/program.h"

namespace polyrope::cli {

/// A value is JSON if it parses, and else a string. Python's False is false too: as a string it would be
/// true.
std::string as_json_object(const std::vector<std::string>& assignments);

/// The flags that say how a question is put to a model, and the options that they fill in.
struct PromptFlags {
  vlm::ChatOptions chat;
  vlm::AnswerOptions answer;
  VideoOptions video;
  std::optional<double> keep;
  std::optional<std::string> chat_template;
  /// Each is NAME=VALUE.
  std::vector<std::string> template_variables;

  void add_prompt_flags_to(CLI::App& program);

  /// Call it after parsing.
  void finish(const vlm::SessionOptions& types);
};

/// Decoding and resizing run on OpenCV's threads.
inline void limit_image_threads(const ContextOptions& cpu) {
  if (cpu.threads > 0) cv::setNumThreads(std::min(cpu.threads, cv::getNumberOfCPUs()));
}

}  // namespace polyrope::cli
