#pragma once

#include <optional>
#include <string>
#include <vector>

#include "polyrope/vlm/session.h"

namespace polyrope::vlm {

struct ChatOptions {
  /// In place of the checkpoint's default system turn.
  std::optional<std::string> system;
  /// No chat format: the model continues the text as it is.
  bool raw = false;
  /// As in SessionOptions.
  std::optional<Type> attention_type;
  std::optional<Type> cache_type;
};

/// A conversation. Each turn carries on from the cache of those before it. It has one caller at a time.
class Chat {
 public:
  /// Refuses a checkpoint whose chat format is unknown, unless the options say `raw`.
  explicit Chat(const Model& model, ChatOptions options = {});

  /// A failed call leaves the conversation as it was.
  Answer ask(const std::vector<Part>& question, const AnswerOptions& options = {});
  /// Starts a new conversation. What it has in common with the last one is still reused.
  void restart();

  const Session& session() const { return session_; }
  /// Reading another prompt with it leaves the conversation as it is.
  Session& session() { return session_; }

 private:
  Model model_;
  ChatOptions options_;
  Session session_;
  Prompt history_;
  cv::Size original_size_;  // of the latest picture
  cv::Size resized_size_;
};

}  // namespace polyrope::vlm
