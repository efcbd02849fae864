#include "vlm/chat/mentions.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/letter_case.h"
#include "base/strip.h"

namespace polyrope::vlm {
namespace {

using AnswerJson = nlohmann::ordered_json;

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::string_view kBlanks = " \t\r\n";
constexpr std::string_view kWordLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
constexpr std::string_view kListLetters = "0123456789.-,()[] \t\r\n";
/// Deeper JSON is searched from further in. The limit keeps the search linear in the answer's length.
constexpr int kMaxJsonDepth = 16;

/// The JSON keys and the arguments of actions that hold coordinates.
constexpr std::string_view kCoordinateKeys[] = {
    "bbox_2d",     "bbox",        "box",         "start_box",        "end_box",
    "point_2d",    "point",       "start_point", "end_point",        "coordinate",
    "coordinate2", "coordinates", "position",    "start_coordinate", "end_coordinate"};
constexpr std::string_view kCoordinateTags[] = {"<|box_start|>", "<|point_start|>", "<box>",
                                                "<bbox>",        "<point>",         "<parameter=coordinate>"};
constexpr std::string_view kLabelTags[] = {"<|object_ref_start|>", "<ref>"};

bool is_coordinate_key(std::string_view key) { return std::ranges::contains(kCoordinateKeys, key); }

/// `text` without what lies between each `open` and `close`. A tag's other half may be missing: a chat
/// template may have written `open`, and an answer may be cut short.
std::string without(std::string_view text, std::string_view open, std::string_view close) {
  std::string kept;
  for (std::size_t end = text.find(close); end != kNowhere; end = text.find(close)) {
    const std::size_t begin = text.substr(0, end).find(open);
    if (begin != kNowhere) kept += text.substr(0, begin);
    text.remove_prefix(end + close.size());
  }
  return kept += text.substr(0, text.find(open));
}

/// The numbers of "(1,2),(3,4)", "[[1, 2, 3, 4]]" or "1 2", a group for each innermost pair of brackets.
/// Empty if the text has anything else, or a bracket that is not closed.
std::vector<std::vector<double>> number_groups(std::string_view text) {
  std::vector<std::vector<double>> groups(1);
  int depth = 0;
  for (const char *at = text.data(), *end = at + text.size(); at != end;) {
    if (*at == '(' || *at == '[' || *at == ')' || *at == ']') {
      depth += *at == '(' || *at == '[' ? 1 : -1;
      if (!groups.back().empty()) groups.emplace_back();
      ++at;
    } else if (*at == ',' || kBlanks.find(*at) != kNowhere) {
      ++at;
    } else {
      double number = 0;
      const auto [next, error] = std::from_chars(at, end, number);
      if (error != std::errc() || !std::isfinite(number)) return {};
      groups.back().push_back(number);
      at = next;
    }
  }
  if (groups.back().empty()) groups.pop_back();
  return depth == 0 ? groups : decltype(groups)();
}

/// Where the bracket that opens `text` closes, past the strings inside it.
std::size_t end_of_brackets(std::string_view text) {
  int depth = 0;
  char quote = 0;
  for (std::size_t at = 0; at < text.size() && depth <= kMaxJsonDepth; ++at) {
    const char c = text[at];
    if (c == '\\') {
      ++at;
    } else if (quote != 0) {
      if (c == quote) quote = 0;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == '{' || c == '[' || c == '(') {
      ++depth;
    } else if ((c == '}' || c == ']' || c == ')') && --depth == 0) {
      return at + 1;
    }
  }
  return kNowhere;
}

/// Reads an answer from left to right. Each read_*() looks at the start of what is left, and takes it if it
/// is in that form, so prose around the coordinates and an answer that is cut short do no harm.
class MentionReader {
 public:
  explicit MentionReader(std::string_view answer) : rest_(answer) {}

  std::vector<Mention> read_all() {
    read_whole_answer();
    while (!rest_.empty()) {
      if (!read_json() && !read_tag() && !read_points_element() && !read_word()) rest_.remove_prefix(1);
    }
    return std::move(mentions_);
  }

 private:
  bool take(std::string_view text) {
    const bool found = rest_.starts_with(text);
    if (found) rest_.remove_prefix(text.size());
    return found;
  }

  std::string_view take_up_to(std::size_t end) {
    const std::string_view taken = rest_.substr(0, end);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  /// Two pairs are a box's corners, unless `name` says that they are points.
  void add(std::string_view numbers, std::string_view name = "", const std::string& label = "") {
    std::vector<std::vector<double>> groups = number_groups(numbers);
    if (groups.size() == 2 && groups[0].size() == 2 && groups[1].size() == 2 &&
        name.find("point") == kNowhere) {
      groups = {{groups[0][0], groups[0][1], groups[1][0], groups[1][1]}};
    }
    if (!std::ranges::all_of(groups,
                             [](const auto& group) { return group.size() == 2 || group.size() == 4; }))
      return;
    for (const std::vector<double>& group : groups) {
      mentions_.push_back({label, {group[0], group[1], group[group.size() - 2], group.back()}});
    }
  }

  /// "(1, 2)" or {"x": 1, "y": 2} counts only if it is all that the model answers.
  void read_whole_answer() {
    std::string_view text = rest_;
    if (const std::size_t at = text.find("<answer>"); at != kNowhere) {
      text = text.substr(at + std::string_view("<answer>").size());
      text = text.substr(0, text.find("</answer>"));
    }
    text = stripped(text, "`. \t\r\n");
    if (text.starts_with("json")) text = stripped(text.substr(4));
    if (text.starts_with('(') || text.starts_with('[')) add(text);
    if (text.starts_with('{') && end_of_brackets(text) == text.size()) sole_object_ = text.data();
  }

  bool read_json() {
    const std::size_t end = rest_[0] == '{' ? end_of_brackets(rest_) : kNowhere;
    if (end == kNowhere) return false;
    std::string text(rest_.substr(0, end));
    if (!AnswerJson::accept(text)) {  // perhaps a Python dict
      std::ranges::replace(text, '\'', '"');
      std::ranges::replace(text, '(', '[');
      std::ranges::replace(text, ')', ']');
      for (std::size_t at = 0; (at = text.find("None", at)) != kNowhere;) text.replace(at, 4, "null");
    }
    const AnswerJson object = AnswerJson::parse(text, nullptr, /*allow_exceptions=*/false);
    if (object.is_discarded()) return false;
    search(object, rest_.data() == sole_object_ && object.size() == 2);
    rest_.remove_prefix(end);
    return true;
  }

  void search(const AnswerJson& value, bool is_sole_answer = false) {
    const auto text_of = [](const AnswerJson& part) {
      return part.is_string() ? part.get<std::string>() : part.dump();
    };
    const std::string label = value.contains("label") ? text_of(value["label"]) : "";
    if (value.contains("x") && value.contains("y") && (is_sole_answer || value.contains("action"))) {
      add(text_of(value["x"]) + ' ' + text_of(value["y"]), "", label);
    }
    for (const auto& [key, part] : value.items()) {
      const std::size_t before = mentions_.size();
      if (is_coordinate_key(key)) add(text_of(part), key, label);
      if (part.is_structured() && mentions_.size() == before) search(part);
    }
  }

  /// "<|object_ref_start|>cat<|object_ref_end|><|box_start|>(1,2),(3,4)<|box_end|>", or "<point>1 2</point>".
  bool read_tag() {
    for (const std::string_view tag : kLabelTags) {
      if (!take(tag)) continue;
      label_ = take_up_to(rest_.find('<'));
      return true;
    }
    for (const std::string_view tag : kCoordinateTags) {
      if (!take(tag)) continue;
      const std::string_view numbers = take_up_to(rest_.find('<'));
      // Without a closing tag or bracket, the last number may have lost digits.
      if (!rest_.empty() || numbers.ends_with(')') || numbers.ends_with(']')) add(numbers, tag, label_);
      return true;
    }
    return false;
  }

  /// <points x1="1" y1="2" x2="3" y2="4" alt="cats">cats</points>
  bool read_points_element() {
    if (!take("<points ") && !take("<point ")) return false;
    std::string pairs;
    std::string alt;
    while (!take(">")) {
      const std::string_view name = stripped(take_up_to(rest_.find_first_of("=<>")));
      if ((name.empty() || name == "/") && rest_.starts_with('>')) continue;
      if (!take("=")) return true;
      const std::string value(take_value());
      if (name == "alt") alt = value;
      if (name.starts_with('x')) pairs += '(' + value + (value.find(',') == kNowhere ? ',' : ')');
      if (name.starts_with('y')) pairs += value + ')';
    }
    const std::string text(stripped(take_up_to(rest_.find('<'))));
    add(pairs, "points", rest_.starts_with("</point") && !text.empty() ? text : alt);
    return true;
  }

  /// A quoted string without its quotes, a list in brackets, or a bare number. Empty if it is cut short.
  std::string_view take_value() {
    take_up_to(rest_.find_first_not_of(' '));
    if (rest_.starts_with('(') || rest_.starts_with('[')) {
      const std::string_view list = rest_.substr(0, rest_.find_first_not_of(kListLetters));
      return take_up_to(std::min(end_of_brackets(list), list.size()));
    }
    if (!rest_.starts_with('"') && !rest_.starts_with('\''))
      return take_up_to(rest_.find_first_not_of("0123456789.-"));
    const std::string_view quote = take_up_to(1);
    std::size_t end = 0;
    while (end < rest_.size() && rest_[end] != quote[0]) end += rest_[end] == '\\' ? 2 : 1;
    const std::string_view value = take_up_to(end);
    return take(quote) ? value : "";
  }

  /// An action, as in "click(start_box='(1,2)')", "Click(1, 2)" or "pyautogui.click(x=1, y=2)".
  bool read_word() {
    const std::string word = lower_case(take_up_to(rest_.find_first_not_of(kWordLetters)));
    if (word.empty()) return false;
    const bool is_click = word.ends_with("click") || word == "tap" || word == "moveto" || word == "dragto";
    if (is_click && take("(")) {
      read_position_arguments();
    } else if (take("=")) {
      // Any other value is skipped, since text that an agent types may look like an action.
      const std::string_view value = take_value();
      if (is_coordinate_key(word)) add(without(value, "<", ">"), word);
    }
    return true;
  }

  void read_position_arguments() {
    std::string numbers;
    for (const char* name : {"x=", "y="}) {
      take_up_to(rest_.find_first_not_of(", "));
      take(name);
      numbers += std::string(take_value()) + ' ';
    }
    if (!rest_.empty()) add(numbers);
  }

  std::string_view rest_;
  const char* sole_object_ = nullptr;  // where the answer begins, if it is one JSON object
  std::string label_;                  // of the latest label tag
  std::vector<Mention> mentions_;
};

}  // namespace

std::string without_reasoning(std::string_view answer) {
  std::string text = without(without(answer, "<think>", "</think>"), "<thinking>", "</thinking>");
  // GUI agents such as UI-TARS reason in a first line that begins with "Thought:".
  return stripped(text, "# \n").starts_with("Thought:") && text.find("Action:") != kNowhere
             ? without(text, "Thought:", "Action:")
             : text;
}

std::vector<Mention> find_mentions(std::string_view answer) {
  const std::string text = without_reasoning(answer);
  return MentionReader(text).read_all();
}

}  // namespace polyrope::vlm
