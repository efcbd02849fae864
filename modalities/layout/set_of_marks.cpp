#include "polyrope/set_of_marks.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <opencv2/imgproc.hpp>

#include "layout/text.h"
#include "polyrope/image.h"

namespace polyrope {
namespace {

/// A longer name is not searched for its descendants' text, which would take quadratic time.
constexpr std::size_t kMaxSearchedName = 1000;

/// What an element adds to a description.
struct Caption {
  /// On one line. Empty if an ancestor's name has it already, as names that are made of content do.
  std::string text;
  /// What takes its clicks.
  std::optional<Index> target;
};

std::vector<Caption> captions_of(const Layout& page) {
  std::vector<Caption> captions(page.elements.size());
  std::vector<std::string_view> names(
      captions.size());  // each element's text, or else its nearest ancestor's
  for (Index i = 0; i < std::ssize(captions); ++i) {
    const LayoutElement& element = page.elements[i];
    const std::string_view above = element.parent ? names.at(*element.parent) : "";
    const bool repeats =
        !element.interactive && above.size() <= kMaxSearchedName && above.contains(element.text);
    names[i] = repeats || element.text.empty() ? above : element.text;
    if (!repeats) captions[i].text = layout::collapsed(element.text);
    if (element.parent) captions[i].target = captions[*element.parent].target;
    if (element.interactive) captions[i].target = i;
  }
  return captions;
}

bool follows_on_line(const Box& before, const Box& after) {
  return before.centre().x < after.left && before.top < after.centre().y && after.centre().y < before.bottom;
}

bool is_ascii_digit(char c) { return c >= '0' && c <= '9'; }

/// Scripts without spaces have no word boundaries to respect, so only ASCII counts. `c` is in lower case.
bool is_in_word(char c) { return is_ascii_digit(c) || (c >= 'a' && c <= 'z'); }

bool has_words(std::string_view text, std::string_view words) {
  for (std::size_t at = 0; (at = text.find(words, at)) != std::string_view::npos; ++at) {
    const std::size_t end = at + words.size();
    if ((at == 0 || !is_in_word(text[at - 1])) && (end == text.size() || !is_in_word(text[end]))) return true;
  }
  return false;
}

/// Each run of digits.
std::vector<std::string_view> numerals_in(std::string_view text) {
  std::vector<std::string_view> numerals;
  for (auto end = text.begin(); end != text.end();) {
    const auto begin = std::find_if(end, text.end(), is_ascii_digit);
    end = std::find_if_not(begin, text.end(), is_ascii_digit);
    if (begin != end) numerals.emplace_back(begin, end);
  }
  return numerals;
}

std::optional<LabelledElement> with_number(const std::vector<LabelledElement>& elements,
                                           std::string_view numeral) {
  std::size_t number = 0;
  std::from_chars(numeral.begin(), numeral.end(), number);
  if (number == 0 || number > elements.size()) return std::nullopt;
  return elements[number - 1];
}

std::vector<const LabelledElement*> with_longest_label(const std::vector<LabelledElement>& elements,
                                                       std::string_view answer) {
  const std::string text = lower_case(answer);
  std::vector<const LabelledElement*> found;
  std::size_t longest = 1;
  for (const LabelledElement& each : elements) {
    if (each.label.size() < longest || !has_words(text, lower_case(each.label))) continue;
    if (each.label.size() > longest) found.clear();
    longest = each.label.size();
    found.push_back(&each);
  }
  return found;
}

}  // namespace

std::vector<LabelledElement> numbered_elements(const Layout& layout) {
  const std::vector<Caption> captions = captions_of(layout);
  std::vector<LabelledElement> numbered;
  for (Index i = 0; i < std::ssize(captions); ++i) {
    const auto& [text, target] = captions[i];
    if (target == i) numbered.push_back({i});
    if (!target || text.empty()) continue;
    std::string& label = std::ranges::lower_bound(numbered, *target, {}, &LabelledElement::element)->label;
    label += (label.empty() ? "" : " ") + text;
  }
  return numbered;
}

std::string describe_layout(const Layout& layout) {
  const std::vector<Caption> captions = captions_of(layout);
  std::string description;
  std::optional<Index> last;
  Index number = 0;
  for (Index i = 0; i < std::ssize(captions); ++i) {
    const LayoutElement& element = layout.elements[i];
    const auto& [text, target] = captions[i];
    if (!element.interactive && text.empty()) continue;
    if (last) {
      const bool same_target = target && target == captions[*last].target;
      const bool same_line = follows_on_line(layout.elements[*last].box, element.box);
      if (same_target && (same_line || target == last)) {
        description += ' ';
      } else {
        description += !same_line ? "\n" : element.role == "word" ? " " : " | ";
      }
    }
    if (element.interactive) {
      const char* state = !element.checked ? "" : *element.checked ? " (checked)" : " (unchecked)";
      description += fmt::format("[{}] {}{}:{}", ++number, layout::collapsed(element.role), state,
                                 text.empty() ? "" : " ");
    }
    description += text;
    last = i;
  }
  return description;
}

cv::Mat draw_numbers(const cv::Mat& screenshot, const Layout& layout) {
  cv::Mat drawn = to_bgr(screenshot).clone();
  const Transform to_screenshot = Transform::resize(layout.size, drawn.size());
  const cv::Scalar red(0, 0, 220), white = cv::Scalar::all(255);
  const double scale = std::max(0.45, std::max(drawn.cols, drawn.rows) / 3000.0);
  const int stroke = cvCeil(scale);
  Index number = 0;
  for (const LayoutElement& element : layout.elements) {
    if (!element.interactive) continue;
    const Box box = to_screenshot(element.box);
    const cv::Rect outline = cv::Rect2d({box.left, box.top}, box.size());
    const std::string numeral = std::to_string(++number);
    const cv::Size tag =
        cv::getTextSize(numeral, cv::FONT_HERSHEY_SIMPLEX, scale, stroke, nullptr) + cv::Size(4, 4);
    // The tag goes to the left of the outline, where it hides none of the element's own text.
    const cv::Point corner(std::max(outline.x - tag.width, 0), outline.y);
    cv::rectangle(drawn, outline, red, stroke);
    cv::rectangle(drawn, cv::Rect(corner, tag), red, cv::FILLED);
    cv::putText(drawn, numeral, corner + cv::Point(2, tag.height - 3), cv::FONT_HERSHEY_SIMPLEX, scale, white,
                stroke, cv::LINE_AA);
  }
  return drawn;
}

std::optional<LabelledElement> element_named(const std::vector<LabelledElement>& elements,
                                             std::string_view answer, bool by_number) {
  answer = layout::trimmed(answer);
  if (answer.ends_with('.')) answer.remove_suffix(1);
  const std::vector<std::string_view> numerals = numerals_in(by_number ? answer : "");
  for (const std::string_view numeral : numerals) {
    const std::size_t at = numeral.data() - answer.data();
    const bool bracketed =
        answer.substr(0, at).ends_with('[') && answer.substr(at + numeral.size()).starts_with(']');
    if (!bracketed && numeral != answer) continue;
    // Small models quote an entry with the right label and a wrong number: "[14] button: Print".
    const std::string_view entry = answer.substr(at + numeral.size());
    const std::vector<const LabelledElement*> quoted = with_longest_label(elements, entry);
    if (quoted.size() == 1 && entry.ends_with(quoted[0]->label)) return *quoted[0];
    return with_number(elements, numeral);
  }
  const std::vector<const LabelledElement*> labelled = with_longest_label(elements, answer);
  if (labelled.size() == 1) return *labelled[0];
  if (labelled.empty() && numerals.size() == 1) return with_number(elements, numerals[0]);
  return std::nullopt;
}

}  // namespace polyrope
