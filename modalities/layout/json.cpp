#include "layout/json.h"

#include <cmath>

#include "base/json_file.h"
#include "layout/draft.h"
#include "layout/text.h"

namespace polyrope::layout {
namespace {

/// Whether an escape such as \ud83d starts here, with one of these as its second digit.
bool is_surrogate(std::string_view json, std::size_t at, std::string_view digits) {
  const std::string_view escape = json.substr(at, 6);
  return escape.size() == 6 && (escape.starts_with("\\ud") || escape.starts_with("\\uD")) &&
         digits.contains(escape[3]);
}

/// A script that shortens a text can cut an emoji in two, and Chrome passes the half on. It shows as U+FFFD.
std::string without_lone_surrogates(std::string json) {
  constexpr std::string_view kHigh = "89abAB", kLow = "cdefCDEF";
  for (std::size_t at = 0; (at = json.find('\\', at)) != std::string::npos; at += 2) {
    if (is_surrogate(json, at, kHigh) && is_surrogate(json, at + 6, kLow)) {
      at += 6;
    } else if (is_surrogate(json, at, kHigh) || is_surrogate(json, at, kLow)) {
      json.replace(at + 2, 4, "fffd");
    }
  }
  return json;
}

/// Copies the Python string that starts at `at`, and returns where it ends.
std::size_t append_python_string(std::string_view text, std::size_t at, std::string& json) {
  const char quote = text[at++];
  json += '"';
  for (; at < text.size() && text[at] != quote; ++at) {
    if (text[at] != '\\' || at + 1 == text.size()) {
      json += text[at] == '"' ? "\\\"" : text.substr(at, 1);
    } else {
      ++at;
      json += text[at] == '\'' ? "'" : text[at] == 'x' ? "\\u00" : text.substr(at - 1, 2);
    }
  }
  if (at < text.size()) json += '"';
  return at + 1;
}

void append_python_literal(std::string_view text, std::string& json) {
  for (std::size_t at = 0; at < text.size();) {
    if (text[at] == '\'' || text[at] == '"') {
      at = append_python_string(text, at, json);
    } else {
      const bool none = text.substr(at).starts_with("None");
      const char c = text[at];
      if (none) json += "null";
      if (!none)
        json += c == '(' ? '[' : c == ')' ? ']' : c == 'T' ? 't' : c == 'F' ? 'f' : c;  // True and False
      at += none ? 4 : 1;
    }
  }
}

}  // namespace

nlohmann::json parse_layout_json(std::string_view text) try {
  const bool has_escapes = text.contains("\\u");
  return parse_json(has_escapes ? without_lone_surrogates(std::string(text)) : text, kMaxLayoutBytes);
} catch (const Error& error) {
  // The parser quotes what it read last, which may be a password.
  const std::string_view message = error.what();
  fail("{}", message.substr(0, message.find("; last read:")));
}

std::string lines_as_json(std::string_view text, std::string_view opening, std::string_view example) {
  std::string json = "[";
  Index number = 0, entries = 0;
  for (const std::string_view line : split(text, '\n')) {
    if (++number > 1) json += '\n';
    if (trimmed(line).empty()) continue;
    const std::size_t start = line.find(opening);
    require(start != std::string_view::npos, "line {} must look like: {}", number, example);
    if (++entries > 1) json += ',';
    append_python_literal(line.substr(start + opening.size() - 1), json);
  }
  return json + ']';
}

bool is_paddle_log(std::string_view line) {
  return line.starts_with('[') && line.find("] ppocr ") == std::string_view("[2024/01/31 09:00:00").size();
}

std::string printed_lists_as_json(std::string_view text) {
  constexpr std::string_view kResult = "INFO: [[";
  std::string json = "[";
  bool after_value = false;
  for (std::string_view line : split(text, '\n')) {
    if (is_paddle_log(line)) {
      const std::size_t start = line.find(kResult);
      line = start == std::string_view::npos ? "" : line.substr(start + kResult.size() - 2);
    }
    line = trimmed(line);
    if (after_value && (line.starts_with('[') || line == "None")) json += ',';
    if (!line.empty()) after_value = line.ends_with(']') || line == "None";
    append_python_literal(line, json);
    json += '\n';
  }
  json.back() = ']';
  return json;
}

double coordinate_in(const Field& number) {
  const auto value = number.as<double>();
  number.expect(std::abs(value) <= kMaxCoordinate, "within a billion of 0");
  return value;
}

cv::Vec4d four_in(const Field& list) {
  list.expect(list.size() == 4, "a list of four numbers");
  const auto at = [&](std::size_t index) { return coordinate_in(list.item(index)); };
  return {at(0), at(1), at(2), at(3)};
}

Box edges_in(const Field& list) {
  const cv::Vec4d edges = four_in(list);
  list.expect(edges[0] <= edges[2] && edges[1] <= edges[3], "in the order left, top, right, bottom");
  return {edges[0], edges[1], edges[2], edges[3]};
}

Index index_below(const Field& field, std::size_t count) {
  const auto index = field.as<Index>();
  require(index >= 0 && index < static_cast<Index>(count), "{} is {}, but must be at least 0 and below {}",
          field, index, count);
  return index;
}

Field parallel(Field list, std::size_t count) {
  require(list.size() == count, "{} has {} entries, but the lists beside it have {}", list, list.size(),
          count);
  return list;
}

}  // namespace polyrope::layout
