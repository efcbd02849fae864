#pragma once

#include "vlm/chat/chat_template.h"

namespace polyrope::vlm {

/// The turns so far, and how they are put to a model.
struct Conversation {
  /// Refuses a template that is missing or cannot be parsed.
  Conversation(const Model& source, ChatOptions settings);

  /// Refuses messages that it cannot start from.
  void require_opening(std::span<const Message> messages) const;

  Model model;
  ChatOptions options;
  ChatTemplate format;
  std::vector<Turn> turns;
  /// The most tokens of a prompt and its answer. Unset: what a Sequence takes.
  std::optional<Index> max_context;
};

inline SessionOptions session_options(const ChatOptions& chat) {
  return {.attention_type = chat.attention_type,
          .cache_type = chat.cache_type,
          .state_budget = chat.state_budget};
}

}  // namespace polyrope::vlm
