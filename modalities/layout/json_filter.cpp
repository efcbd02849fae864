// Chrome's accessibility trees and PaddleOCR 3's results are mostly indentation and members that no reader
// uses. Cutting those from the text takes a fraction of the time that parsing them would.

#include "layout/readers.h"

namespace polyrope::layout {
namespace {

bool is_json_space(char c) { return c == ' ' || c == '\n' || c == '\t'; }

/// Just past the string that starts at `at`.
std::size_t end_of_string(std::string_view json, std::size_t at) {
  for (++at; at < json.size() && json[at] != '"'; ++at) at += json[at] == '\\';
  return std::min(at + 1, json.size());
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
