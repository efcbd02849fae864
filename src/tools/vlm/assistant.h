#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/vlm/flags.h"

namespace polyrope::cli {

/// The model that the flags name, in one conversation.
class Assistant {
 public:
  /// Downloads the checkpoint if need be, and loads it and any saved conversation. `flags` must outlive this
  /// object.
  explicit Assistant(const AskFlags& flags);

  /// Asks, prints the answer, saves it and draws its marks. With --chat, Ctrl-C stops the answer.
  void answer(const Question& question, const std::string& text);
  /// The same for the messages that restart() was given.
  void reply();
  /// Forgets the conversation, and starts from these messages.
  void restart(std::vector<vlm::Message> messages = {});
  bool has_drawn() const { return has_drawn_; }

 private:
  void write_files(const vlm::Answer& answer);
  std::optional<vlm::Answer> ask_unless_interrupted(const std::vector<vlm::Part>& parts);
  vlm::Answer ask(const std::vector<vlm::Part>& parts);

  const AskFlags& flags_;
  vlm::Model model_;
  vlm::Chat chat_;
  cv::Mat last_image_;  // of the whole conversation: marks refer to it
  bool has_drawn_ = false;
};

/// Empty if they hold no image.
cv::Mat last_image_of(const std::vector<vlm::Message>& messages);

}  // namespace polyrope::cli
