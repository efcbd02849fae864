#include "layout/json_cursor.h"

#include <charconv>

#include "layout/json.h"
#include "layout/text.h"

namespace polyrope::layout {
namespace {

bool is_json_space(char c) { return c == ' ' || c == '\n' || c == '\t'; }

/// Just past the string that starts at `at`.
std::size_t end_of_string(std::string_view json, std::size_t at) {
  for (const std::size_t start = at; (at = json.find('"', at + 1)) != std::string_view::npos;) {
    std::size_t escapes = 0;
    while (at - escapes > start && json[at - escapes - 1] == '\\') ++escapes;
    if (escapes % 2 == 0) return at + 1;
  }
  return json.size();
}

/// At the comma or the bracket after the value that starts at `at`.
std::size_t end_of_value(std::string_view json, std::size_t at) {
  for (Index depth = 0; at < json.size(); at = json[at] == '"' ? end_of_string(json, at) : at + 1) {
    const char c = json[at];
    depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    if (depth < 0 || (depth == 0 && c == ',')) break;
  }
  return at;
}

}  // namespace

char JsonCursor::peek() {
  while (at_ < text_.size() && is_json_space(text_[at_])) ++at_;
  return at_ < text_.size() ? text_[at_] : '\0';
}

std::string JsonCursor::string() {
  const std::string_view spelt = quoted();
  if (!spelt.contains('\\')) return std::string(spelt.substr(1, spelt.size() - 2));
  try {
    return parse_layout_json(spelt).get<std::string>();
  } catch (const Error&) {
    at_ -= spelt.size();
    refuse("a string with valid escapes");
  }
}

bool JsonCursor::boolean() {
  const bool value = peek() == 't';
  const std::string_view word = value ? "true" : "false";
  if (!text_.substr(at_).starts_with(word)) refuse("true or false");
  at_ += word.size();
  return value;
}

Index JsonCursor::integer() {
  peek();
  Index value = 0;
  const auto [end, error] = std::from_chars(text_.begin() + at_, text_.end(), value);
  if (error != std::errc()) refuse("a whole number of a usual size");
  at_ = end - text_.begin();
  return value;
}

void JsonCursor::skip() { at_ = end_of_value(text_, at_); }

bool JsonCursor::open(char opening, char closing, std::string_view wanted) {
  expect(opening, wanted);
  return !take(closing);
}

bool JsonCursor::next(char closing) {
  if (take(',')) return true;
  expect(closing, "a comma or a closing bracket");
  return false;
}

std::string_view JsonCursor::quoted() {
  if (peek() != '"') refuse("a string");
  const std::size_t start = at_, end = end_of_string(text_, at_);
  if (end == text_.size()) refuse("a string that ends before the file does");
  at_ = end;
  return text_.substr(start, end - start);
}

bool JsonCursor::take(char c) {
  if (peek() != c) return false;
  ++at_;
  return true;
}

void JsonCursor::expect(char c, std::string_view wanted) {
  if (!take(c)) refuse(wanted);
}

void JsonCursor::refuse(std::string_view wanted) const {
  fail("{}: the JSON must have {} here", place_at(text_, at_), wanted);
}

std::string without_members(std::string_view json, std::initializer_list<std::string_view> keys) {
  std::string kept;
  for (std::size_t at = 0, end = 0; at < json.size(); at = end) {
    end = json[at] == '"' ? end_of_string(json, at) : at + 1;
    if (json[at] != '"') {
      kept += json[at];
      while (is_json_space(json[at]) && end < json.size() && is_json_space(json[end])) ++end;
    } else if (!json.substr(end).starts_with(':') || !among(json.substr(at + 1, end - at - 2), keys)) {
      kept += json.substr(at, end - at);
    } else if (end = end_of_value(json, end); json.substr(end).starts_with(',')) {
      ++end;
    } else {  // the last member takes the comma before it
      while (!kept.empty() && is_json_space(kept.back())) kept.pop_back();
      if (kept.ends_with(',')) kept.pop_back();
    }
  }
  return kept;
}

}  // namespace polyrope::layout
