#include "tools/vlm/report.h"

#include <unistd.h>

#include "tools/common/layout_json.h"

namespace polyrope::cli {
namespace {

Json marks_as_json(const std::vector<vlm::Mark>& marks) {
  Json list = Json::array();
  for (const vlm::Mark& mark : marks) {
    const Box& box = mark.box;
    list.push_back({{"label", mark.label},
                    mark.is_point() ? Json{"point", {box.left, box.top}} : Json{"box", box_as_json(box)}});
  }
  return list;
}

/// What it takes to know an element and to click it.
Json element_summary(const std::optional<LayoutElement>& element) {
  if (!element) return nullptr;
  const Json whole = element_as_json(*element);
  Json summary;
  for (const char* key : {"id", "role", "text", "box", "click_point"}) summary[key] = whole[key];
  return summary;
}

}  // namespace

void print_text(std::string_view text) {
  fmt::print("{}", isatty(STDOUT_FILENO) != 0 ? printable(text, "\n\t") : std::string(text));
  flush_output();
}

void print_marks(const vlm::Answer& answer) {
  fmt::print("\n");
  int number = 0;
  for (const Json& mark : marks_as_json(answer.marks)) fmt::print("{}. {}\n", ++number, to_text(mark));
  flush_output();
}

void print_element(const vlm::Answer& answer) {
  if (answer.element) fmt::print("element: {}\n", to_text(element_summary(answer.element)));
  flush_output();
}

void print_line(std::string_view line) {
  fmt::print("{}\n", line);
  flush_output();
}

Json answer_as_json(const vlm::Answer& answer, const vlm::Model& model, const vlm::Session* session) {
  return {{"prompt_ids", answer.prompt_ids},
          {"ids", answer.ids},
          {"logprobs", answer.logprobs},
          {"text", answer.text},
          {"finished", answer.finished},
          {"marks", marks_as_json(answer.marks)},
          {"element", element_summary(answer.element)},
          {"reused_tokens", answer.reused_tokens},
          {"encoded_pictures", answer.encoded_pictures},
          {"visual_tokens", answer.visual_tokens},
          {"dropped_tokens", answer.dropped_tokens},
          {"patches", answer.patches},
          {"encoder_rows", answer.encoder_rows},
          {"seconds_saved", answer.seconds_saved},
          {"seconds_to_first_token", answer.seconds_to_first_token},
          {"tokens_per_second", answer.tokens_per_second},
          {"precision", name_of(model.precision())},
          {"weight_bytes", model.weight_bytes()},
          {"decoder_bytes", model.decoder_bytes()},
          {"cache_bytes", session != nullptr ? Json(session->cache().bytes()) : Json()},
          {"state_bytes", session != nullptr ? Json(session->state_bytes()) : Json()}};
}

void print_timing(const vlm::Answer& answer, Index max_tokens) {
  const char* cut = std::ssize(answer.ids) < max_tokens ? "; stopped" : "; cut short by --max-tokens";
  fmt::print(stderr,
             "{} prompt tokens ({} reused), first token after {:.2f} s; {} tokens at {:.1f} a second{}\n",
             answer.prompt_ids.size(), answer.reused_tokens, answer.seconds_to_first_token, answer.ids.size(),
             answer.tokens_per_second, answer.finished ? "" : cut);
  if (answer.encoder_rows < answer.patches)
    fmt::print(stderr, "merged {} patches into {} rows\n", answer.patches, answer.encoder_rows);
  if (answer.dropped_tokens == 0) return;
  fmt::print(stderr, "kept {} of {} visual tokens\n", answer.visual_tokens - answer.dropped_tokens,
             answer.visual_tokens);
}

}  // namespace polyrope::cli
