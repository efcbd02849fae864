#include "vlm/chat/grounding.h"

#include <algorithm>

#include "polyrope/set_of_marks.h"
#include "vlm/chat/mentions.h"
#include "vlm/model_parts.h"

namespace polyrope::vlm {
namespace {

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

}  // namespace

void ground(Answer& answer, const Prompt& prompt, std::span<const Media* const> media, const Model& model) {
  const auto latest = std::find_if(media.rbegin(), media.rend(),
                                   [](const Media* each) { return each->kind == Media::kImage; });
  if (latest == media.rend()) return;
  const Media& image = **latest;
  const std::string text = opened_reasoning(prompt, model) + answer.text;
  answer.marks = find_marks(text, Model::Parts::of(model).architecture.family.mark_units, image.original_size,
                            image.resized_size);
  if (image.layout) answer.element = element_meant(answer, without_reasoning(text), image);
}

}  // namespace polyrope::vlm
