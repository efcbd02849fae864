#include "base/json_file.h"

#include "base/require.h"
#include "base/text_place.h"
#include "polyrope/types.h"

namespace polyrope {
namespace {

/// nlohmann-json copies and prints a value recursively, so the depth must be bounded.
constexpr int kMaxJsonDepth = 64;
/// A value takes 16 bytes or more in a tree. A web page of a million elements has 20 million.
constexpr Index kMaxJsonValues = 50'000'000;

/// Measures the tree before it is built. The parser's own callback could count levels, but with it a list of
/// objects takes quadratic time.
void require_small_tree(std::string_view text) {
  int depth = 0;
  Index values = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    const bool opens = c == '[' || c == '{';
    depth += opens - (c == ']' || c == '}');
    values += opens || c == ',';
    // The parser takes a zero byte for the end, and would ignore all that follows.
    if (c == '\0') fail("not valid JSON in UTF-8: {} is a zero byte", place_at(text, at));
    if (depth > kMaxJsonDepth) {
      fail("{}: the JSON is nested past the limit of {} levels", place_at(text, at), kMaxJsonDepth);
    }
  }
  require(values <= kMaxJsonValues, "the JSON has {} values, past the limit of {}", values, kMaxJsonValues);
}

}  // namespace

nlohmann::json parse_json(std::string_view text, std::size_t max_bytes) {
  require(text.size() <= max_bytes, "{} bytes of JSON are past the limit of {}", text.size(), max_bytes);
  require_small_tree(text);
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    fail("not valid JSON in UTF-8: {:.300}", error.what());
  }
}

}  // namespace polyrope
