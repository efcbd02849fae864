#include "polyrope/set_of_marks.h"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <charconv>
#include <opencv2/imgproc.hpp>

#include "layout/text.h"
#include "polyrope/image.h"

namespace polyrope {
namespace {

bool is_ascii_digit(char c) { return c >= '0' && c <= '9'; }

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

bool is_bracketed(std::string_view numeral, std::string_view text) {
  const std::size_t at = numeral.data() - text.data();
  return text.substr(0, at).ends_with('[') && text.substr(at + numeral.size()).starts_with(']');
}

/// On one line, with a page's own "[1]" as "(1)", so that it cannot pass for a mark.
std::string as_caption(std::string_view text) {
  std::string caption = layout::collapsed(text);
  for (const std::string_view numeral : numerals_in(caption)) {
    if (!is_bracketed(numeral, caption)) continue;
    const std::size_t at = numeral.data() - caption.data();
    caption[at - 1] = '(';
    caption[at + numeral.size()] = ')';
  }
  return caption;
}

std::string without_spaces(std::string_view text) {
  std::string squeezed = layout::collapsed(text);
  std::erase(squeezed, ' ');
  return squeezed;
}

/// What an element adds to a description.
struct Caption {
  /// On one line. Empty if an ancestor's name is made of it and the rest of that ancestor's content.
  std::string text;
  /// What takes its clicks.
  std::optional<Index> target;
};

std::vector<Caption> captions_of(const Layout& page) {
  std::vector<Caption> captions(page.elements.size());
  // Each element's nearest ancestor with text, and for such an ancestor, the text of those elements.
  std::vector<std::optional<Index>> named_above(captions.size());
  std::vector<std::string> contents(captions.size());
  for (Index i = 0; i < std::ssize(captions); ++i) {
    const std::optional<Index> parent = page.elements[i].parent;
    if (parent) named_above[i] = page.elements.at(*parent).text.empty() ? named_above[*parent] : parent;
    if (named_above[i]) contents[*named_above[i]] += without_spaces(page.elements[i].text);
  }
  std::vector<bool> made_of_content(captions.size());
  for (Index i = 0; i < std::ssize(captions); ++i) {
    const LayoutElement& element = page.elements[i];
    made_of_content[i] = !contents[i].empty() && contents[i] == without_spaces(element.text);
    const bool repeats = !element.interactive && named_above[i] && made_of_content[*named_above[i]];
    if (!repeats) captions[i].text = as_caption(element.text);
    if (element.parent) captions[i].target = captions[*element.parent].target;
    if (element.interactive) captions[i].target = i;
  }
  return captions;
}

bool follows_on_line(const Box& before, const Box& after) {
  return before.centre().x < after.left && before.top < after.centre().y && after.centre().y < before.bottom;
}

/// Code points in one case, in any script. Text that is not UTF-8 gives none.
std::u32string case_folded(std::string_view text) {
  const auto fold = [&](std::u32string& to) {
    return utf8proc_decompose(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                              reinterpret_cast<utf8proc_int32_t*>(to.data()), std::ssize(to),
                              UTF8PROC_CASEFOLD);
  };
  std::u32string folded;
  folded.resize(std::max<Index>(fold(folded), 0));
  fold(folded);
  return folded;
}

/// Scripts without spaces have no word boundaries to respect, so only digits and letters with a case count.
bool is_in_word(char32_t folded) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(folded));
  return category == UTF8PROC_CATEGORY_LL || category == UTF8PROC_CATEGORY_ND;
}

bool has_words(std::u32string_view text, std::u32string_view words) {
  for (std::size_t at = 0; !words.empty() && (at = text.find(words, at)) != std::u32string_view::npos; ++at) {
    const std::size_t end = at + words.size();
    if ((at == 0 || !is_in_word(text[at - 1])) && (end == text.size() || !is_in_word(text[end]))) return true;
  }
  return false;
}

/// The one element whose whole label follows the colon in the rest of an entry: "] button: Print".
const LabelledElement* quoted_by(const std::vector<LabelledElement>& elements, std::string_view entry) {
  const std::size_t colon = entry.find(": ");
  if (colon == std::string_view::npos ||
      entry.substr(0, colon).find_first_of(",.;[") != std::string_view::npos)
    return nullptr;
  const std::string_view quote = entry.substr(colon + 2);
  const auto is_quoted = [&](const LabelledElement& each) {
    return quote == each.label || quote == each.label + '.';
  };
  return std::ranges::count_if(elements, is_quoted) == 1 ? &*std::ranges::find_if(elements, is_quoted)
                                                         : nullptr;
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
  const std::u32string text = case_folded(answer);
  std::vector<const LabelledElement*> found;
  std::size_t longest = 1;
  for (const LabelledElement& each : elements) {
    if (each.label.size() < longest || !has_words(text, case_folded(each.label))) continue;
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
  const std::vector<std::string_view> numerals = numerals_in(by_number ? answer : "");
  for (const std::string_view numeral : numerals) {
    if (!is_bracketed(numeral, answer) && numeral != answer.substr(0, answer.size() - answer.ends_with('.')))
      continue;
    // Small models quote an entry with the right label and a wrong number: "[14] button: Print".
    if (const LabelledElement* quoted = quoted_by(elements, {numeral.end(), answer.end()})) return *quoted;
    return with_number(elements, numeral);
  }
  const std::vector<const LabelledElement*> labelled = with_longest_label(elements, answer);
  if (labelled.size() == 1) return *labelled[0];
  if (labelled.empty() && numerals.size() == 1) return with_number(elements, numerals[0]);
  return std::nullopt;
}

}  // namespace polyrope
