#include "vlm/chat/request.h"

#include <algorithm>

#include "base/require.h"
#include "vlm/cancelling.h"
#include "vlm/chat/grounding.h"
#include "vlm/chat/prompt_writer.h"
#include "vlm/model_parts.h"

namespace polyrope::vlm {
namespace {

std::string length_warning(const Convention& convention, double length) {
  const double trained = convention.trained_length;
  if (trained > 0 && length > trained && convention.scaling.type_for(trained) == Scaling::kNone) {
    return fmt::format("the conversation takes {} positions, but the model was trained on {}; try a scaling",
                       length, trained);
  }
  return convention.warning_at(length).value_or("");
}

void add_warning(Answer& answer, const std::string& warning) {
  if (!warning.empty()) answer.warning += (answer.warning.empty() ? "" : ". Also, ") + warning;
}

/// Some templates skip a role or a form of content that they do not know, and say nothing.
std::string lost_text_warning(std::span<const Turn> turns, const ChatTemplate& format,
                              std::string_view variables) {
  const auto warning = [](std::string_view which) {
    return fmt::format(
        "the chat template left out the text of the {} message; check its role, or give its content "
        "as a list of parts",
        which);
  };
  if (format.leaves_out(turns, turns.size() - 1, variables)) return warning("last");
  return turns[0].role == "system" && format.leaves_out(turns, 0, variables) ? warning("system") : "";
}

std::vector<Turn> turns_with(const Conversation& conversation, std::span<const Message> messages,
                             const std::vector<Part>& question, const AnswerOptions& options) {
  require(options.max_tokens > 0, "max_tokens is {}, but must be at least 1", options.max_tokens);
  require(options.max_pixels.value_or(1) > 0, "max_pixels is {}, but must be above 0",
          options.max_pixels.value_or(1));
  AnswerOptions cancellable = options;
  cancellable.progress = [&](std::string_view step, Index done, Index total) {
    throw_if(options.cancelled);
    if (options.progress) options.progress(step, done, total);
  };
  ContextRoom room(conversation.max_context);
  std::vector<Turn> turns = conversation.turns;
  const auto add = [&](const Message& message) -> Turn& {
    return turns.emplace_back(turn_of(message, conversation.model, cancellable, room));
  };
  if (turns.empty() && conversation.options.system)
    add({"system", *conversation.options.system}).form = Turn::kEither;
  for (const Message& message : messages) add(message);
  if (!question.empty()) add({"user", question}).form = Turn::kEither;
  return turns;
}

}  // namespace

void require_question(const std::vector<Part>& question) {
  require(!question.empty(), "the question is empty: give it text, an image or a video");
}

Request::Request(const Conversation& conversation, std::span<const Message> messages,
                 const std::vector<Part>& question, const AnswerOptions& options)
    : model_(conversation.model),
      max_tokens_(options.max_tokens),
      sampler_(options.sampling),
      stop_strings_(options.stop),
      stop_tokens_(Model::Parts::of(model_).stop_tokens()),
      turns_(turns_with(conversation, messages, question, options)),
      prompt_(write_prompt(conversation.format.render(turns_, options.template_variables), media_in(turns_),
                           conversation.format, model_)),
      characters_(model_.tokenizer()) {
  ContextRoom(conversation.max_context).take(prompt_.tokens());
  if (conversation.max_context)
    max_tokens_ = std::min(max_tokens_, *conversation.max_context - prompt_.tokens());
  if (const std::optional<TokenId> end = conversation.format.end_of_turn()) stop_tokens_.push_back(*end);

  answer_.prompt_ids = prompt_.ids();
  answer_.warning = lost_text_warning(turns_, conversation.format, options.template_variables);
  for (const Media* fresh : media_in(std::span(turns_).subspan(conversation.turns.size()))) {
    answer_.visual_tokens += fresh->visual_tokens;
    answer_.dropped_tokens += fresh->dropped_tokens;
    answer_.patches += fresh->patches;
    answer_.encoder_rows += fresh->encoder_rows;
    for (const std::string& warning : fresh->warnings) add_warning(answer_, warning);
  }
  add_warning(answer_, length_warning(model_.convention(), prompt_.sequence().cursor()));
  if (options.on_prompt) options.on_prompt(prompt_, answer_.warning);
}

void Request::begin(const Reading& reading) {
  answer_.reused_tokens = reading.reused_tokens;
  answer_.encoded_pictures = reading.encoded_pictures;
  answer_.seconds_to_first_token = watch_.seconds();
  if (reading.encoded_pictures == 0) return;
  answer_.seconds_saved =
      reading.decoder_seconds * answer_.dropped_tokens / (prompt_.tokens() - reading.reused_tokens);
}

std::string Request::choose(std::span<const float> logits, std::span<const TokenId> earlier) {
  const TokenId id = sampler_.choose(logits, earlier, answer_.ids);
  if (answer_.ids.empty()) {
    watch_ = {};
  } else {
    answer_.tokens_per_second = static_cast<double>(answer_.ids.size()) / watch_.seconds();
  }
  answer_.ids.push_back(id);
  answer_.logprobs.push_back(log_probability(logits, id));
  answer_.finished = std::ranges::contains(stop_tokens_, id);

  const std::string text = answer_.finished ? "" : show(characters_.push(id));
  return ended() ? text + end() : text;
}

std::string Request::show(std::string_view text) {
  std::string shown = stop_strings_.push(text);
  answer_.text += shown;
  answer_.stop_string = stop_strings_.found();
  answer_.finished |= !answer_.stop_string.empty();
  return shown;
}

std::string Request::end() {
  max_tokens_ = std::ssize(answer_.ids);
  const std::string shown = show(characters_.finish()), held = stop_strings_.finish();
  answer_.text += held;
  return shown + held;
}

std::span<const TokenId> Request::spoken() const {
  return std::span(answer_.ids)
      .first(answer_.ids.size() - (std::ranges::contains(stop_tokens_, answer_.ids.back()) ? 1 : 0));
}

Answer Request::finish() const {
  Answer answer = answer_;
  ground(answer, prompt_, media_in(turns_), model_);
  const double asked = prompt_.sequence().cursor();
  if (length_warning(model_.convention(), asked).empty())
    add_warning(answer, length_warning(model_.convention(), asked + std::ssize(spoken())));
  return answer;
}

std::vector<Turn> Request::turns_with_answer() const {
  std::vector<Turn> turns = turns_;
  Turn& said = turns.emplace_back(turn_of_answer(spoken(), model_));
  if (!answer_.stop_string.empty())
    std::get<jinja::Text>(said.content[0]).resize(jinja::from_utf8(answer_.text).size());
  return turns;
}

}  // namespace polyrope::vlm
