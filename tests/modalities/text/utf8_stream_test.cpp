#include "polyrope/utf8_stream.h"

#include <gtest/gtest.h>

namespace polyrope::testing {
namespace {

TEST(Utf8Stream, HoldsBackAnUnfinishedCharacter) {
  Utf8Stream stream;
  EXPECT_EQ(stream.push("a\xF0\x9F"), "a");
  EXPECT_EQ(stream.push("\x90"), "");
  EXPECT_EQ(stream.push("\x88\xC3"), "🐈");
  EXPECT_EQ(stream.push("\xA9"), "é");
  EXPECT_EQ(stream.finish(), "");
}

// The expected texts are those of Python's bytes.decode(errors="replace").
TEST(Utf8Stream, ReplacesBytesThatFormNoCharacter) {
  const std::pair<std::string, std::string> cases[] = {
      {"\x80z", "\uFFFDz"},
      {"\xE7\x8Cz", "\uFFFDz"},
      {"\xE7\x8C", "\uFFFD"},
      {"\xC3\xC3\xA9", "\uFFFDé"},
      {"\xC0\x80", "\uFFFD\uFFFD"},
      {"\xED\xA0\x80", "\uFFFD\uFFFD\uFFFD"},
      {"\xF4\x90\xFF", "\uFFFD\uFFFD\uFFFD"},
      {"\xE0\xA0\x80\xF4\x8F\xBF\xBF", "\u0800\U0010FFFF"},
  };
  for (const auto& [bytes, expected] : cases) {
    Utf8Stream stream;
    const std::string text = stream.push(bytes);
    EXPECT_EQ(text + stream.finish(), expected);
  }
}

}  // namespace
}  // namespace polyrope::testing
