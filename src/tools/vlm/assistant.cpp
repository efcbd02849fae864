#include "tools/vlm/assistant.h"

#include <algorithm>

#include "polyrope/overlay.h"
#include "tools/common/forecast_notice.h"
#include "tools/common/output_file.h"
#include "tools/vlm/interrupt.h"
#include "tools/vlm/report.h"

namespace polyrope::cli {
namespace {

std::string_view remedy_for(const vlm::Forecast& forecast, const std::vector<vlm::Part>& parts) {
  if (forecast.visual_tokens == 0) return "give less text";
  const auto is_video = [](const vlm::Part& part) { return std::holds_alternative<vlm::Video>(part); };
  // With no parts, the media came in --messages and may be of either kind.
  return parts.empty() || std::ranges::any_of(parts, is_video) ? kVideoRemedy : kImageRemedy;
}

}  // namespace

Assistant::Assistant(const AskFlags& flags)
    : flags_(flags),
      model_(flags.load_model()),
      chat_(flags.resume ? vlm::Chat::load(*flags.resume, model_, flags.chat)
                         : vlm::Chat(model_, flags.chat)) {
  limit_image_threads(flags.load.options.cpu);
}

void Assistant::answer(const Question& question, const std::string& text) {
  const bool has_image = !question.last_image().empty();
  if (flags_.drawing && has_image) require_other_file(*flags_.drawing, question.last_image_file());
  std::vector<vlm::Part> parts = question.parts();
  parts.emplace_back(text);

  const std::optional<vlm::Answer> answer = ask_unless_interrupted(parts);
  if (!answer) return;
  if (has_image) last_image_ = question.last_image();
  write_files(*answer);
}

void Assistant::reply() {
  if (const std::optional<vlm::Answer> answer = ask_unless_interrupted({})) write_files(*answer);
}

void Assistant::write_files(const vlm::Answer& answer) {
  if (flags_.save) chat_.save(*flags_.save);
  if (!flags_.drawing || last_image_.empty()) return;
  write_image(*flags_.drawing, vlm::draw_marks(last_image_, answer.marks));
  has_drawn_ = true;
}

std::optional<vlm::Answer> Assistant::ask_unless_interrupted(const std::vector<vlm::Part>& parts) {
  std::optional<InterruptGuard> guard;
  if (flags_.interactive) guard.emplace();
  try {
    return ask(parts);
  } catch (const vlm::Cancelled&) {
    fmt::print(stderr, "\nStopped before the answer began.{}\n",
               parts.empty() ? "" : " The question and its attachments are dropped.");
    return std::nullopt;
  }
}

vlm::Answer Assistant::ask(const std::vector<vlm::Part>& parts) {
  const LoadFlags& output = flags_.load;
  vlm::AnswerOptions options = flags_.answer;
  options.sampling = flags_.sampling.over(output.json ? vlm::Sampling{} : model_.sampling());
  if (!output.json) options.on_text = print_text;
  // Ctrl-C drops the question until the first token has come, and from then on only ends the answer.
  bool begun = false;
  options.cancelled = [&] { return !begun && InterruptGuard::pressed(); };
  options.should_stop = [&] {
    begun = true;
    return InterruptGuard::pressed();
  };
  options.progress = output.progress();
  std::size_t warned = 0;
  options.on_prompt = [&](const vlm::Prompt& prompt, std::string_view warning) {
    warn(warning);
    warned = warning.size();
    if (output.quiet) return;
    const vlm::Forecast forecast = chat_.session().forecast(prompt);
    announce(forecast, remedy_for(forecast, parts));
  };

  vlm::Answer answer = parts.empty() ? chat_.reply(options) : chat_.ask(parts, options);
  if (output.json) {
    print_line(to_text(answer_as_json(answer, model_, &chat_.session())));
  } else {
    print_marks(answer);
    // In an answer to any other question, a label may come up by chance.
    if (options.offer != vlm::Offer::kNothing || !answer.marks.empty()) print_element(answer);
  }
  // What was added since, if the answer itself ran past the trained length.
  warn(answer.warning.substr(
      std::min(answer.warning.find_first_not_of("; \n", warned), answer.warning.size())));
  if (!output.json && !output.quiet) print_timing(answer, options.max_tokens);
  return answer;
}

void Assistant::restart(std::vector<vlm::Message> messages) {
  last_image_ = last_image_of(messages);
  chat_.restart(std::move(messages));
}

cv::Mat last_image_of(const std::vector<vlm::Message>& messages) {
  cv::Mat last;
  for (const vlm::Message& message : messages) {
    const auto* parts = std::get_if<std::vector<vlm::Part>>(&message.content);
    if (parts == nullptr) continue;
    for (const vlm::Part& part : *parts) {
      if (const auto* image = std::get_if<cv::Mat>(&part)) last = *image;
    }
  }
  return last;
}

}  // namespace polyrope::cli
