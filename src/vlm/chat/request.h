#pragma once

#include "vlm/chat/conversation.h"
#include "vlm/chat/stop_strings.h"
#include "vlm/stopwatch.h"

namespace polyrope::vlm {

void require_question(const std::vector<Part>& question);

/// One question on its way to an answer. Its caller runs the model: it reads prompt(), and then hands
/// choose() the logits of each next token until the answer has ended.
class Request {
 public:
  /// Prepares the conversation's turns, then `messages`, then `question` unless that is empty. The
  /// conversation is not kept.
  Request(const Conversation& conversation, std::span<const Message> messages,
          const std::vector<Part>& question, const AnswerOptions& options);

  const Prompt& prompt() const { return prompt_; }
  /// As far as it has come.
  const Answer& answer() const { return answer_; }

  void begin(const Reading& reading);
  /// Chooses the token after `earlier`, and returns the text that can now be shown.
  std::string choose(std::span<const float> logits, std::span<const TokenId> earlier);
  bool ended() const { return answer_.finished || std::ssize(answer_.ids) == max_tokens_; }
  /// Ends the answer at its latest token, and returns the text that was held back.
  std::string end();

  /// Once it has ended: the whole answer, and the turns with it as their last.
  Answer finish() const;
  std::vector<Turn> turns_with_answer() const;

 private:
  /// Adds text to the answer as far as the stop strings let it through, and returns that.
  std::string show(std::string_view text);
  /// The answer's tokens without one that stopped it.
  std::span<const TokenId> spoken() const;

  Stopwatch watch_;
  Model model_;
  Index max_tokens_;
  Sampler sampler_;
  StopStrings stop_strings_;
  std::vector<TokenId> stop_tokens_;
  std::vector<Turn> turns_;
  Prompt prompt_;
  DecodeStream characters_;
  Answer answer_;
};

}  // namespace polyrope::vlm
