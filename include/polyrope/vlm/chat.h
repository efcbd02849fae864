#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "polyrope/vlm/messages.h"
#include "polyrope/vlm/session.h"

namespace polyrope::vlm {

struct ChatOptions {
  /// In place of the checkpoint's default system turn.
  std::optional<std::string> system;
  /// No chat template: the model continues the text as it is.
  bool raw = false;
  /// As in SessionOptions.
  std::optional<Type> attention_type;
  std::optional<Type> cache_type;
  /// In place of the checkpoint's.
  std::optional<TemplateSource> chat_template;
  /// As in SessionOptions.
  std::size_t state_budget = kDefaultStateBudget;
};

struct Conversation;

/// A conversation. Each turn renders all of its messages with the chat template, and the KV cache keeps the
/// prefix that has not changed. It has one caller at a time.
class Chat {
 public:
  /// Refuses a template that is missing or cannot be parsed, unless the options say `raw`.
  explicit Chat(const Model& model, ChatOptions options = {});
  Chat(Chat&&) noexcept;
  Chat& operator=(Chat&&) noexcept;
  ~Chat();

  /// Adds the user's turn and the model's answer. A failed call leaves the conversation as it was.
  Answer ask(const std::vector<Part>& question, const AnswerOptions& options = {});
  /// Answers each question as the next turn, and adds none of them to the conversation. Their images are
  /// encoded first, in packed batches, which Answer::encoded_pictures leaves out. Several answers are
  /// generated together, so `on_text` gets each one whole.
  std::vector<Answer> ask_each(const std::vector<std::vector<Part>>& questions,
                               const AnswerOptions& options = {});
  /// As ask(), with no new question: it answers the messages that restart() was given.
  Answer reply(const AnswerOptions& options = {});
  /// Starts a new conversation, from these messages. What it has in common with the last one is still reused.
  void restart(std::vector<Message> messages = {});

  /// Writes the conversation with its images and all that the model has read of it, and replaces `file`
  /// atomically. It needs an answer to have been given since restart().
  void save(const std::filesystem::path& file) const;
  /// Carries on from such a file, with nothing encoded or read again. Refuses what Session::load() does.
  static Chat load(const std::filesystem::path& file, const Model& model, ChatOptions options = {});

  const Session& session() const { return session_; }
  /// Reading another prompt with it leaves the conversation as it is.
  Session& session() { return session_; }

 private:
  Answer take_turn(const std::vector<Part>& question, const AnswerOptions& options);

  std::unique_ptr<Conversation> conversation_;
  /// From restart(). Their images are prepared under the options of the next answer.
  std::vector<Message> waiting_;
  Session session_;
};

/// Refuses a checkpoint whose tokenizer cannot be read, or whose chat template Chat would refuse. It reads no
/// weights, so it can run before they are downloaded.
void check_chat(const std::filesystem::path& folder, const ChatOptions& options = {});

}  // namespace polyrope::vlm
