#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "polyrope/vlm/chat.h"

namespace polyrope::vlm {

struct EngineOptions {
  /// They apply to every request.
  ChatOptions chat;
  /// The most requests that are worked on at once. Further ones wait, in the order in which they came.
  Index max_running = 8;
  /// The most tokens of one request. A prompt that leaves no room is refused, and an answer ends there.
  Index max_context = 32768;
  /// The most bytes of prompts and encoded images that are kept for later requests. 0 keeps none.
  std::size_t prefix_budget = std::size_t{1} << 30;
  /// Prompts are read for this long at a time, between the tokens of other requests.
  std::chrono::milliseconds slice{400};

  /// Refuses a number that is out of range. Engine calls it.
  void validate() const;
};

/// Thrown for a prompt past EngineOptions::max_context.
class PromptTooLong : public Error {
 public:
  using Error::Error;
};

struct EngineLoad {
  Index running = 0;
  Index waiting = 0;
  /// What it holds of EngineOptions::prefix_budget.
  std::size_t prefix_bytes = 0;
};

/// An answer that an Engine is working on. Destroying it cancels the work. It has one caller at a time, on
/// whose thread the callbacks of its AnswerOptions run.
class PendingAnswer {
 public:
  PendingAnswer(PendingAnswer&&) noexcept;
  PendingAnswer& operator=(PendingAnswer&&) noexcept;
  ~PendingAnswer();

  /// Waits for more of the text. Unset once it has ended. Throws what the request failed with, or Cancelled.
  std::optional<std::string> next();
  /// Waits for the rest, as next() does, and returns the whole answer.
  Answer get();

  /// Internal.
  struct State;

 private:
  friend class Engine;
  explicit PendingAnswer(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

/// Answers many requests together, on a thread of its own: continuous batching with a prefix cache. Each gets
/// the tokens that a new Chat would give it. Any thread may call it. Destroying it cancels what is pending.
class Engine {
 public:
  explicit Engine(const Model& model, const EngineOptions& options = {});
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  ~Engine();

  /// Prepares the prompt and its images on the caller's thread, so bad input throws here, and queues it.
  PendingAnswer reply(const std::vector<Message>& messages, const AnswerOptions& options = {});
  /// The same for one question, as Chat::ask() puts it.
  PendingAnswer ask(const std::vector<Part>& question, const AnswerOptions& options = {});

  EngineLoad load() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace polyrope::vlm
