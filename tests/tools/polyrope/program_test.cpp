#include "tools/polyrope/polyrope.h"

namespace polyrope::testing {
namespace {

TEST(Program, HelpListsTheCommands) {
  const Outcome outcome = run_polyrope({"--help"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, ::testing::ContainsRegex("describe.*positions.*rotate.*attend"));
}

TEST(Program, RefusesBadArgumentsInOneLine) {
  expect_refusal({}, "command is required");
  expect_refusal({"frobnicate"}, "frobnicate");
  expect_refusal({"describe"}, "--model");
  expect_refusal({"describe", "--model", "no-such-model"}, "no-such-model");
  expect_refusal({"describe", "--model", "qwen2-vl", "--tower", "eiffel"}, "eiffel");
  expect_refusal({"describe", "--model", "qwen2-vl", "--sections", "16,24,25"}, "section");
}

TEST(Program, FailsWhenItsOutputIsLost) {
  expect_failure_without_output({POLYROPE_PROGRAM, "describe", "--model", "qwen2-vl", "--json"});
  expect_failure_without_output(
      {POLYROPE_PROGRAM, "positions", "--model", "qwen2-vl", "text:9000", "--json"});
}

TEST(Program, SpellsOutControlCharactersInMessages) {
  expect_refusal({"describe", "--model", "a\x1b[2J\nb"}, "a\\x1b[2J\\x0ab");
  expect_refusal({"describe", "--model", "é\xC2\x9B—\xE2\x81\xA9"}, R"(é\xc2\x9b—\xe2\x81\xa9)");
}

}  // namespace
}  // namespace polyrope::testing
