#include "polyrope/vlm/chat.h"

#include <algorithm>
#include <chrono>

#include "base/naming_file.h"
#include "base/require.h"
#include "polyrope/set_of_marks.h"
#include "vlm/chat/mentions.h"
#include "vlm/chat/prompt_writer.h"
#include "vlm/model_parts.h"

namespace polyrope::vlm {
namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

std::vector<TokenId> stop_tokens_of(const Model& model, const ChatTemplate& format) {
  const Model::Parts& parts = Model::Parts::of(model);
  std::vector<TokenId> stops = parts.architecture.stop_tokens;
  const auto& names = parts.template_files.special_tokens;
  if (const auto name = names.find("eos_token"); name != names.end()) {
    if (const std::optional<TokenId> end = model.tokenizer().added_token(name->second)) stops.push_back(*end);
  }
  if (const std::optional<TokenId> end_of_turn = format.end_of_turn()) stops.push_back(*end_of_turn);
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
  DecodeStream characters(tokenizer);
  const auto emit = [&](const std::string& text) {
    answer.text += text;
    if (options.on_text && !text.empty()) options.on_text(text);
  };
  while (!answer.finished && std::ssize(answer.ids) < options.max_tokens) {
    if (!answer.ids.empty()) session.append(answer.ids.back());
    const TokenId id = sampler.choose(session.logits(), session.prompt().ids(), answer.ids);
    answer.ids.push_back(id);
    answer.logprobs.push_back(log_probability(session.logits(), id));
    answer.finished = std::ranges::contains(stops, id);
    if (!answer.finished) emit(characters.push(id));
    if (options.should_stop && options.should_stop()) break;
  }
  emit(characters.finish());
}

void add_warning(Answer& answer, const std::string& warning) {
  if (!warning.empty()) answer.warning += (answer.warning.empty() ? "" : ". Also, ") + warning;
}

/// Some templates skip a role or a form of content that they do not know, and say nothing.
std::string lost_text_warning(std::span<const Turn> turns, const ChatTemplate& format,
                              std::string_view variables) {
  const auto warning = [](std::string_view which) {
    return fmt::format(
        "the chat template left out the text of the {} message; check its role, or give its content as a "
        "list "
        "of parts",
        which);
  };
  if (format.leaves_out(turns, turns.size() - 1, variables)) return warning("last");
  return turns[0].role == "system" && format.leaves_out(turns, 0, variables) ? warning("system") : "";
}

/// "<think>" if the template ended the prompt with that tag, so that the answer begins as reasoning. Else "".
std::string opened_reasoning(const Prompt& prompt, const Model& model) {
  constexpr Index kLastTokens = 12;  // enough for the tag and some line ends, a letter at a time
  std::string end =
      model.tokenizer().decode(std::span(prompt.ids()).last(std::min(kLastTokens, prompt.tokens())));
  end.erase(end.find_last_not_of(" \n") + 1);
  return end.ends_with("<think>") ? "<think>" : "";
}

std::optional<LayoutElement> element_meant(const Answer& answer, std::string_view text,
                                           const Media& screenshot) {
  const Layout& layout = *screenshot.layout;
  const std::vector<LabelledElement> elements = numbered_elements(layout);
  std::optional<LabelledElement> meant;
  if (answer.marks.empty()) {
    meant = element_named(elements, text, !screenshot.description.empty());
  } else if (const std::optional<Index> hit = layout.element_at(
                 Transform::resize(screenshot.original_size, layout.size)(answer.marks[0].box.centre()))) {
    const auto target =
        std::ranges::find(elements, layout.target_of(*hit).value_or(-1), &LabelledElement::element);
    if (target != elements.end()) meant = *target;
  }
  if (!meant) return std::nullopt;
  LayoutElement element = layout.elements[meant->element];
  element.text = meant->label;
  return element;
}

/// Finds the answer's marks and its element. `text` is the answer with any reasoning that the prompt opened.
void ground_on_latest_image(Answer& answer, const std::string& text, std::span<const Media* const> media,
                            const Model& model) {
  const auto latest = std::find_if(media.rbegin(), media.rend(),
                                   [](const Media* each) { return each->kind == Media::kImage; });
  if (latest == media.rend()) return;
  const Media& image = **latest;
  answer.marks = find_marks(text, Model::Parts::of(model).architecture.family.mark_units, image.original_size,
                            image.resized_size);
  if (image.layout) answer.element = element_meant(answer, without_reasoning(text), image);
}

/// An answer's tokens without the one that stopped it.
std::span<const TokenId> spoken(const Answer& answer) {
  return std::span(answer.ids).first(answer.ids.size() - (answer.finished ? 1 : 0));
}

}  // namespace

/// All the turns up to a question, ready for the model.
struct Chat::Question {
  std::vector<Turn> turns;
  Prompt prompt;
  Sampler sampler;
  double seconds = 0;  ///< that preparing it took
};

struct Chat::Conversation {
  Model model;
  ChatOptions options;
  ChatTemplate format;
  std::vector<Turn> turns;
  /// From restart(). Their images are prepared under the options of the next answer.
  std::vector<Message> waiting;

  /// The turns so far, those that wait, and the question if there is one.
  std::vector<Turn> turns_with(const std::vector<Part>& question, const AnswerOptions& answering) const {
    std::vector<Turn> all = turns;
    const auto add = [&](const Message& message) -> Turn& {
      return all.emplace_back(turn_of(message, model, answering));
    };
    if (all.empty() && options.system) add({"system", *options.system}).form = Turn::kEither;
    for (const Message& message : waiting) add(message);
    if (!question.empty()) add({"user", question}).form = Turn::kEither;
    return all;
  }
};

Chat::Chat(const Model& model, ChatOptions options)
    : session_(model, {.attention_type = options.attention_type,
                       .cache_type = options.cache_type,
                       .state_budget = options.state_budget}) {
  ChatTemplate format(Model::Parts::of(model).template_files, Model::Parts::of(model).architecture,
                      model.tokenizer(), options);
  conversation_ = std::make_unique<Conversation>(Conversation{model, std::move(options), std::move(format)});
}

Chat::Chat(Chat&&) noexcept = default;
Chat& Chat::operator=(Chat&&) noexcept = default;
Chat::~Chat() = default;

void Chat::restart(std::vector<Message> messages) {
  if (!messages.empty()) {
    require(!conversation_->options.raw, "a raw prompt has no messages");
    require(!conversation_->options.system || messages[0].role != "system",
            "the messages have a system turn already; leave out that one or the option (--system)");
  }
  conversation_->turns.clear();
  conversation_->waiting = std::move(messages);
}

Answer Chat::ask(const std::vector<Part>& question, const AnswerOptions& options) {
  require(!question.empty(), "the question is empty: give it text, an image or a video");
  return take_turn(write(question, options), options);
}

Answer Chat::reply(const AnswerOptions& options) {
  require(!conversation_->waiting.empty(), "there are no new messages to reply to: give them to restart()");
  return take_turn(write({}, options), options);
}

std::vector<Answer> Chat::ask_each(const std::vector<std::vector<Part>>& questions,
                                   const AnswerOptions& options) {
  std::vector<Question> written;
  std::vector<Prompt> prompts;
  for (const std::vector<Part>& question : questions) {
    naming_file(fmt::format("question {}", written.size() + 1), [&] {
      require(!question.empty(), "it is empty: give it text, an image or a video");
      prompts.push_back(written.emplace_back(write(question, options)).prompt);
    });
  }
  session_.encode(prompts, options.progress);
  std::vector<Answer> answers;
  answers.reserve(written.size());
  for (const Question& question : written) answers.push_back(answer(question, options));
  return answers;
}

Chat::Question Chat::write(const std::vector<Part>& question, const AnswerOptions& options) const {
  const Clock::time_point asked = Clock::now();
  require(options.max_tokens > 0, "max_tokens is {}, but must be at least 1", options.max_tokens);
  require(options.max_pixels.value_or(1) > 0, "max_pixels is {}, but must be above 0",
          options.max_pixels.value_or(1));
  Sampler sampler(options.sampling);
  const ChatTemplate& format = conversation_->format;
  std::vector<Turn> turns = conversation_->turns_with(question, options);
  Prompt prompt = write_prompt(format.render(turns, options.template_variables), media_in(turns), format,
                               conversation_->model);
  return {std::move(turns), std::move(prompt), std::move(sampler), seconds_since(asked)};
}

Answer Chat::take_turn(Question question, const AnswerOptions& options) {
  Answer said = answer(question, options);
  question.turns.push_back(turn_of_answer(spoken(said), conversation_->model));
  conversation_->turns = std::move(question.turns);
  conversation_->waiting.clear();
  return said;
}

Answer Chat::answer(const Question& question, const AnswerOptions& options) {
  const Clock::time_point resumed = Clock::now();
  const Model& model = conversation_->model;
  const ChatTemplate& format = conversation_->format;
  const std::vector<Turn>& turns = question.turns;
  const Prompt& prompt = question.prompt;
  Sampler sampler = question.sampler;

  Answer answer{.warning = lost_text_warning(turns, format, options.template_variables),
                .prompt_ids = prompt.ids()};
  for (const Media* fresh : media_in(std::span(turns).subspan(conversation_->turns.size()))) {
    answer.visual_tokens += fresh->visual_tokens;
    answer.dropped_tokens += fresh->dropped_tokens;
    answer.patches += fresh->patches;
    answer.encoder_rows += fresh->encoder_rows;
    for (const std::string& warning : fresh->warnings) add_warning(answer, warning);
  }
  const std::string too_long = length_warning(model.convention(), prompt.sequence().cursor());
  add_warning(answer, too_long);
  if (options.on_prompt) options.on_prompt(prompt, answer.warning);

  const Reading reading = session_.read(prompt, {.progress = options.progress});
  answer.reused_tokens = reading.reused_tokens;
  answer.encoded_pictures = reading.encoded_pictures;
  answer.seconds_to_first_token = question.seconds + seconds_since(resumed);
  if (reading.encoded_pictures > 0) {
    answer.seconds_saved =
        reading.decoder_seconds * answer.dropped_tokens / (prompt.tokens() - reading.reused_tokens);
  }

  const Clock::time_point began = Clock::now();
  complete(session_, model.tokenizer(), sampler, stop_tokens_of(model, format), options, answer);
  answer.tokens_per_second = static_cast<double>(answer.ids.size() - 1) / seconds_since(began);
  ground_on_latest_image(answer, opened_reasoning(prompt, model) + answer.text, media_in(turns), model);
  if (too_long.empty())
    add_warning(answer,
                length_warning(model.convention(), prompt.sequence().cursor() + std::ssize(spoken(answer))));
  return answer;
}

void check_chat(const std::filesystem::path& folder, const ChatOptions& options) {
  const Architecture architecture = read_architecture(folder);
  const ChatTemplate parsed(read_template_files(folder, architecture.family.has_vision()), architecture,
                            Tokenizer::load(folder / "tokenizer.json"), options);
}

}  // namespace polyrope::vlm
