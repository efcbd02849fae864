#include "polyrope/vlm/engine.h"

#include "base/require.h"
#include "vlm/cancelling.h"
#include "vlm/engine/scheduler.h"

namespace polyrope::vlm {

struct PendingAnswer::State {
  State(std::shared_ptr<Job> own, AnswerOptions callbacks)
      : job(std::move(own)), options(std::move(callbacks)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { job->abandoned = true; }

  std::shared_ptr<Job> job;
  AnswerOptions options;
};

PendingAnswer::PendingAnswer(std::unique_ptr<State> state) : state_(std::move(state)) {}
PendingAnswer::PendingAnswer(PendingAnswer&&) noexcept = default;
PendingAnswer& PendingAnswer::operator=(PendingAnswer&&) noexcept = default;
PendingAnswer::~PendingAnswer() = default;

std::optional<std::string> PendingAnswer::next() {
  Job& job = *state_->job;
  const AnswerOptions& options = state_->options;
  std::optional<std::string> text;
  do {
    if (options.cancelled && options.cancelled()) job.abandoned = true;
    if (job.abandoned) throw Cancelled();
    text = job.collect(kCancelInterval / 2);
  } while (text && text->empty());
  if (text && options.on_text) options.on_text(*text);
  if (text && options.should_stop && options.should_stop()) job.cut_short = true;
  return text;
}

Answer PendingAnswer::get() {
  while (next()) {
  }
  return state_->job->request.finish();
}

struct Engine::State {
  State(const Model& model, const EngineOptions& options)
      : conversation(model, options.chat), scheduler(model, options) {
    conversation.max_context = options.max_context;
  }

  PendingAnswer submit(std::span<const Message> messages, const std::vector<Part>& question,
                       const AnswerOptions& options) {
    const auto job = std::make_shared<Job>(Request(conversation, messages, question, options));
    require_readable(job->request.prompt(), conversation.model);
    PendingAnswer answer(std::make_unique<PendingAnswer::State>(job, options));
    scheduler.submit(job);
    return answer;
  }

  /// It stays empty: each request brings all of its turns.
  Conversation conversation;
  Scheduler scheduler;
};

void EngineOptions::validate() const {
  require(max_running > 0, "max_running is {}, but must be at least 1", max_running);
  require(max_context > 1 && max_context <= kDefaultTokenLimit, "max_context is {}, but must be from 2 to {}",
          max_context, kDefaultTokenLimit);
  require(slice.count() >= 0, "slice is {} ms, but cannot be negative", slice.count());
}

Engine::Engine(const Model& model, const EngineOptions& options) {
  options.validate();
  SequenceState::empty(model, session_options(options.chat));  // refuses a cache's type now
  state_ = std::make_unique<State>(model, options);
}

Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

PendingAnswer Engine::reply(const std::vector<Message>& messages, const AnswerOptions& options) {
  require(!messages.empty(), "there are no messages to reply to");
  state_->conversation.require_opening(messages);
  return state_->submit(messages, {}, options);
}

PendingAnswer Engine::ask(const std::vector<Part>& question, const AnswerOptions& options) {
  require_question(question);
  return state_->submit({}, question, options);
}

EngineLoad Engine::load() const { return state_->scheduler.load(); }

}  // namespace polyrope::vlm
