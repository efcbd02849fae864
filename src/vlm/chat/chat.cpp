#include "polyrope/vlm/chat.h"

#include <algorithm>
#include <chrono>

#include "base/require.h"
#include "polyrope/utf8_stream.h"
#include "vlm/chat/turn_writer.h"

namespace polyrope::vlm {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::vector<TokenId> stop_tokens_of(const Model& model, const ChatFormat& format) {
  std::vector<TokenId> stops = model.parts().architecture.stop_tokens;
  if (const auto end_of_turn = model.tokenizer().added_token(format.end_of_turn))
    stops.push_back(*end_of_turn);
  return stops;
}

std::string length_warning(const Convention& convention, double length) {
  const double trained = convention.trained_length;
  if (trained > 0 && length > trained && convention.scaling.type_for(trained) == Scaling::kNone) {
    return fmt::format("the conversation takes {} positions, but the model was trained on {}; try a scaling",
                       length, trained);
  }
  return convention.warning_at(length).value_or("");
}

/// Generates from the prompt that `session` has read. The last token is chosen, but not appended.
void complete(Session& session, const Tokenizer& tokenizer, Sampler& sampler,
              const std::vector<TokenId>& stops, const AnswerOptions& options, Answer& answer) {
  Utf8Stream characters;
  const auto emit = [&](const std::string& text) {
    answer.text += text;
    if (options.on_text && !text.empty()) options.on_text(text);
  };
  while (!answer.finished && std::ssize(answer.ids) < options.max_tokens) {
    if (!answer.ids.empty()) session.append(answer.ids.back());
    const TokenId id = sampler.choose(session.logits(), session.prompt().ids());
    answer.ids.push_back(id);
    answer.logprobs.push_back(log_probability(session.logits(), id));
    answer.finished = std::count(stops.begin(), stops.end(), id) > 0;
    if (!answer.finished) emit(characters.push(tokenizer.bytes_of(id)));
    if (options.should_stop && options.should_stop()) break;
  }
  emit(characters.finish());
}

}  // namespace

Chat::Chat(const Model& model, ChatOptions options)
    : model_(model),
      options_(std::move(options)),
      session_(model, {.attention_type = options_.attention_type, .cache_type = options_.cache_type}),
      history_(model.convention()) {
  require(options_.raw || model.parts().chat_format,
          "{}: the chat format is missing or unknown (ChatML, Llama 3 and SmolVLM are known); a raw prompt "
          "(--raw) needs none",
          model.parts().folder.string());
  require(!options_.raw || !options_.system, "a raw prompt has no system turn");
}

void Chat::restart() {
  history_ = Prompt(model_.convention());
  original_size_ = resized_size_ = {};
}

Answer Chat::ask(const std::vector<Part>& question, const AnswerOptions& options) {
  const Clock::time_point asked = Clock::now();
  require(options.max_tokens > 0, "max_tokens is {}, but must be at least 1", options.max_tokens);
  Sampler sampler(options.sampling);
  const ChatFormat format = options_.raw ? ChatFormat{} : *model_.parts().chat_format;

  Prompt prompt = history_;
  if (options_.raw && prompt.tokens() == 0) prompt.add_tokens(model_.tokenizer().opening());
  TurnWriter turn(model_, format, prompt, options.max_pixels, options.select);
  turn.begin(options_.system);
  turn.question(question);
  if (options.on_prompt)
    options.on_prompt(prompt, length_warning(model_.convention(), prompt.sequence().cursor()));
  const Reading reading = session_.read(prompt, {.progress = options.progress});

  Answer answer{.prompt_ids = prompt.ids(),
                .reused_tokens = reading.reused_tokens,
                .encoded_pictures = reading.encoded_pictures,
                .visual_tokens = turn.visual_tokens,
                .dropped_tokens = turn.dropped_tokens,
                .seconds_to_first_token = seconds_since(asked)};
  if (reading.encoded_pictures > 0) {
    answer.seconds_saved =
        reading.decoder_seconds * turn.dropped_tokens / (prompt.tokens() - reading.reused_tokens);
  }
  const Clock::time_point began = Clock::now();
  complete(session_, model_.tokenizer(), sampler, stop_tokens_of(model_, format), options, answer);
  answer.tokens_per_second = static_cast<double>(answer.ids.size() - 1) / seconds_since(began);

  // The next turn closes this one with the format's own token, whichever stopped it.
  history_ = session_.prompt();
  if (!answer.finished) history_.add_tokens({&answer.ids.back(), 1});
  if (!turn.original_size.empty()) {
    original_size_ = turn.original_size;
    resized_size_ = turn.resized_size;
  }
  if (!original_size_.empty()) {
    answer.marks =
        find_marks(answer.text, model_.parts().architecture.family.mark_units, original_size_, resized_size_);
  }
  answer.warning = length_warning(model_.convention(), history_.sequence().cursor());
  return answer;
}

}  // namespace polyrope::vlm
