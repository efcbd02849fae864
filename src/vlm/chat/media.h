#pragma once

#include <string>
#include <variant>
#include <vector>

#include "polyrope/vlm/model.h"
#include "polyrope/vlm/prompt.h"
#include "vlm/chat/context_room.h"
#include "vlm/models/architecture.h"

namespace polyrope::vlm {

/// An image or a video, decoded and resized once, and then written into the prompt of every later turn.
struct Media {
  enum Kind { kImage, kVideo };

  Kind kind = kImage;
  /// What takes the place of its placeholder: markup, which is tokenized with the text around it, and blocks
  /// of visual tokens.
  std::vector<std::variant<std::string, Prompt>> pieces;
  /// Whether the pieces also take the place of the markers around the placeholder.
  bool replaces_markers = false;

  /// Of an image, as given and as the vision encoder sees it.
  cv::Size original_size;
  cv::Size resized_size;
  Index visual_tokens = 0;
  Index dropped_tokens = 0;
  Index patches = 0;
  Index encoder_rows = 0;
  /// Of a screenshot: its elements, and their description if the model is to read it.
  std::optional<Layout> layout;
  std::string description;
  /// These go to Answer::warning.
  std::vector<std::string> warnings;
};

/// `part` is anything but text.
Media prepare_media(const Model& model, const Part& part, const AnswerOptions& options, ContextRoom& room);

/// What a chat template writes for an image or a video. Both are empty for a text model.
struct Placeholder {
  std::string name;
  std::string with_markers;
};

Placeholder placeholder_of(Media::Kind kind, const Architecture& architecture, const Tokenizer& tokenizer);

}  // namespace polyrope::vlm
