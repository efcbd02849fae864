#include "polyrope/vlm/chat.h"

#include "base/arithmetic.h"
#include "base/require.h"
#include "vlm/cancelling.h"
#include "vlm/chat/request.h"
#include "vlm/session_state.h"

namespace polyrope::vlm {
namespace {

/// Puts a session back where it was, so that a question that is not a turn of the conversation leaves no
/// trace in its file. Before the first turn there is nothing to save, and no memory is held for it.
class SessionBackup {
 public:
  SessionBackup(Session& session, const Conversation& conversation)
      : sequence_(Session::State::of(session).sequence) {
    if (!conversation.turns.empty()) backup_ = sequence_.fork();
  }
  SessionBackup(const SessionBackup&) = delete;
  SessionBackup& operator=(const SessionBackup&) = delete;
  ~SessionBackup() {
    if (backup_) sequence_ = *std::move(backup_);
  }

  void discard() { backup_.reset(); }

 private:
  SequenceState& sequence_;
  std::optional<SequenceState> backup_;
};

void read_prompt(Session& session, Request& request, const AnswerOptions& options) {
  request.begin(
      session.read(request.prompt(), {.progress = options.progress, .cancelled = options.cancelled}));
}

/// Generates to the end of each answer, from the sessions that have read their prompts.
void complete(std::span<Request> requests, std::span<Session> sessions, const AnswerOptions& options) {
  std::vector<Session*> going;
  std::vector<TokenId> ids;
  do {
    throw_if(options.cancelled);
    Session::append_each(going, ids);
    going.clear();
    ids.clear();
    for (std::size_t i = 0; i < requests.size(); ++i) {
      Request& request = requests[i];
      if (request.ended()) continue;
      std::string text = request.choose(sessions[i].logits(), sessions[i].prompt().ids());
      if (options.on_text && !text.empty()) options.on_text(text);
      if (!request.ended() && options.should_stop && options.should_stop()) {
        text = request.end();
        if (options.on_text && !text.empty()) options.on_text(text);
      }
      if (request.ended()) continue;
      going.push_back(&sessions[i]);
      ids.push_back(request.answer().ids.back());
    }
  } while (!going.empty());
}

}  // namespace

Chat::Chat(const Model& model, ChatOptions options)
    : conversation_(std::make_unique<Conversation>(model, std::move(options))),
      session_(model, session_options(conversation_->options)) {}

Chat::Chat(Chat&&) noexcept = default;
Chat& Chat::operator=(Chat&&) noexcept = default;
Chat::~Chat() = default;

void Chat::restart(std::vector<Message> messages) {
  conversation_->require_opening(messages);
  conversation_->turns.clear();
  waiting_ = std::move(messages);
}

Answer Chat::ask(const std::vector<Part>& question, const AnswerOptions& options) {
  require_question(question);
  return take_turn(question, options);
}

Answer Chat::reply(const AnswerOptions& options) {
  require(!waiting_.empty(), "there are no new messages to reply to: give them to restart()");
  return take_turn({}, options);
}

Answer Chat::take_turn(const std::vector<Part>& question, const AnswerOptions& options) {
  Request request(*conversation_, waiting_, question, options);
  SessionBackup backup(session_, *conversation_);
  read_prompt(session_, request, options);
  complete({&request, 1}, {&session_, 1}, options);
  Answer answer = request.finish();
  conversation_->turns = request.turns_with_answer();
  waiting_.clear();
  backup.discard();
  return answer;
}

std::vector<Answer> Chat::ask_each(const std::vector<std::vector<Part>>& questions,
                                   const AnswerOptions& options) {
  constexpr Index kTogether = 8;
  std::vector<Request> requests;
  std::vector<Prompt> prompts;
  for (const std::vector<Part>& question : questions) {
    try {
      require_question(question);
      prompts.push_back(requests.emplace_back(*conversation_, waiting_, question, options).prompt());
    } catch (const Cancelled&) {
      throw;
    } catch (const Error& error) {
      fail("question {}: {}", requests.size() + 1, error.what());
    }
  }
  const SessionBackup backup(session_, *conversation_);
  session_.encode(prompts, options.progress, options.cancelled);

  AnswerOptions silent = options;
  silent.on_text = {};
  std::vector<Answer> answers;
  for_each_piece({0, std::ssize(requests)}, kTogether, [&](Span some) {
    const std::span batch = std::span(requests).subspan(some.begin, some.size());
    std::vector<Session> sessions;
    for (Request& request : batch) {
      read_prompt(session_, request, options);
      sessions.push_back(session_.fork());
    }
    complete(batch, sessions, silent);
    for (const Request& request : batch) {
      answers.push_back(request.finish());
      if (options.on_text) options.on_text(answers.back().text);
    }
  });
  return answers;
}

void check_chat(const std::filesystem::path& folder, const ChatOptions& options) {
  const Architecture architecture = read_architecture(folder);
  const ChatTemplate parsed(read_template_files(folder, architecture.family.has_vision()), architecture,
                            Tokenizer::load(folder / "tokenizer.json"), options);
}

}  // namespace polyrope::vlm
