#include "polyrope/vlm/session.h"

#include <algorithm>

#include "base/require.h"
#include "vlm/cancelling.h"
#include "vlm/parting_slots.h"
#include "vlm/pass_ends.h"
#include "vlm/session_state.h"

namespace polyrope::vlm {

Session::Session(const Model& model, const SessionOptions& options)
    : state_(new State{.settings = options, .runner = {model, options.attention_type}}) {}
Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

Reading Session::read(const Prompt& prompt, const ReadOptions& options) {
  ModelRunner& runner = state_->runner;
  SequenceState& sequence = state_->sequence;
  require_readable(prompt, runner.model);
  require(options.scored >= 0 && options.scored < prompt.tokens(), "scored is {}, but must be from 0 to {}",
          options.scored, prompt.tokens() - 1);
  const CancelScope cancellable(runner.cpu, options.cancelled);

  const Index reused = options.observe ? 0 : sequence.reusable(prompt, options.scored);
  // Other tokens may be scored after the same ones.
  const Index parted =
      options.scored > 0 ? prompt.tokens() - 1 - options.scored : sequence.prompt.common_prefix(prompt);
  sequence.turn_to(prompt, reused);
  if (sequence.history.is_recurrent())
    sequence.history.plan_copies(parting_slots(prompt, runner.model, parted));

  // A first question is read as an Engine reads it, so that the two give the same answer.
  const bool is_first_question = reused == 0 && options.scored == 0 && !options.observe;
  return runner.read(sequence,
                     is_first_question ? shareable_pass_ends(prompt, runner.model)
                                       : fewest_pass_ends(prompt, {reused, prompt.tokens()}),
                     options);
}

Index Session::encode(std::span<const Prompt> prompts, const Progress& progress,
                      const std::function<bool()>& cancelled) {
  ModelRunner& runner = state_->runner;
  EncodedImages& images = state_->sequence.images;
  for (const Prompt& prompt : prompts) require_readable(prompt, runner.model);
  const CancelScope cancellable(runner.cpu, cancelled);
  images.waiting.clear();
  for (const Prompt& prompt : prompts) {
    for (const Picture& image : prompt.pictures()) images.waiting.insert(image.digest);
  }
  return images.encode(runner.cpu, runner.model, prompts, runner.attention_type, Packing::kSmallOnesTogether,
                       progress);
}

Forecast Session::forecast(const Prompt& prompt) {
  require_readable(prompt, state_->runner.model);
  const Span slots{state_->sequence.reusable(prompt, 0), prompt.tokens()};
  Forecast forecast{.tokens = slots.size()};
  for (const Picture& image : prompt.pictures())
    forecast.visual_tokens += std::clamp<Index>(image.slots.end - slots.begin, 0, image.slots.size());
  forecast.seconds =
      state_->costs.seconds(state_->runner.cpu, slots, state_->sequence.images.missing({&prompt, 1}));
  return forecast;
}

void Session::append(TokenId id) {
  SequenceState* const sequence = &state_->sequence;
  state_->runner.append({&sequence, 1}, {&id, 1});
}

void Session::append_each(std::span<Session* const> sessions, std::span<const TokenId> ids) {
  require(sessions.size() == ids.size(), "there are {} sessions, but {} tokens", sessions.size(), ids.size());
  if (sessions.empty()) return;
  ModelRunner& runner = sessions[0]->state_->runner;
  std::vector<SequenceState*> sequences;
  for (const Session* session : sessions) {
    State& state = *session->state_;
    require(&state.runner.parts == &runner.parts && state.runner.attention_type == runner.attention_type,
            "sessions that step together need one model and one attention_type");
    require(!std::ranges::contains(sequences, &state.sequence), "a session is given twice");
    sequences.push_back(&state.sequence);
  }
  runner.append(sequences, ids);
}

Session Session::fork() const {
  Session other(state_->runner.model, state_->settings);
  other.state_->sequence = state_->sequence.fork();
  return other;
}

std::span<const float> Session::logits() const {
  state_->sequence.require_complete();
  return state_->sequence.logits;
}

const Prompt& Session::prompt() const { return state_->sequence.prompt; }

const KvCache& Session::cache() const { return state_->sequence.history.cache(); }

std::size_t Session::state_bytes() const { return state_->sequence.history.recurrent_bytes(); }

}  // namespace polyrope::vlm
