// The file of questions that polyrope-measure scores. docs/pipelines.md has the format.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "polyrope/vlm/answer.h"
#include "tools/common/program.h"

namespace polyrope::cli {

struct LabelledQuestion {
  /// What messages call it: "questions.jsonl, line 3".
  std::string place;
  /// The file's own, or else the number in `place`.
  Json id;
  std::vector<std::filesystem::path> images;
  std::vector<std::filesystem::path> videos;
  std::string prompt;
  /// Any of them is right.
  std::vector<std::string> answers;

  /// Reads the images. They come first, then the videos, then the prompt.
  std::vector<vlm::Part> parts(const VideoOptions& sampling) const;
};

/// Reads JSON Lines, or one JSON list. It also opens every image and video, so that none stops a long run.
std::vector<LabelledQuestion> read_questions(const std::filesystem::path& file);

}  // namespace polyrope::cli
