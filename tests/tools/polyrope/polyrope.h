#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/program.h"

namespace polyrope::testing {

using Json = nlohmann::json;
using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline Outcome run_polyrope(const Words& arguments) {
  return run_program(Words{POLYROPE_PROGRAM} + arguments);
}

/// What a command that should succeed prints with --json.
inline Json json_from(const Words& arguments) {
  const Outcome outcome = run_polyrope(arguments + Words{"--json"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return Json::parse(outcome.out);
}

inline void expect_refusal(const Words& arguments, const std::string& cause) {
  const Outcome outcome = run_polyrope(arguments);
  EXPECT_EQ(outcome.status, 2) << cause;
  EXPECT_THAT(outcome.err, ::testing::HasSubstr(cause));
  EXPECT_EQ(std::ranges::count(outcome.err, '\n'), 1) << outcome.err;
  EXPECT_EQ(outcome.out, "");
}

}  // namespace polyrope::testing
