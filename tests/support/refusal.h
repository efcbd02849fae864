#pragma once

#include <gmock/gmock.h>

#include <exception>
#include <string>

#include "polyrope/error.h"

namespace polyrope::testing {

/// Matches a function that throws Error with `cause` in its message: EXPECT_THAT([&] { ... }, Refuses("x")).
inline auto Refuses(const std::string& cause) {
  return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(cause));
}

/// Ends as an earlier call did.
struct Replay {
  std::exception_ptr thrown;
  void operator()() const {
    if (thrown) std::rethrow_exception(thrown);
  }
};

}  // namespace polyrope::testing

namespace testing::internal {

/// EXPECT_THAT calls this. GoogleMock's own would instantiate a hundred functions for each lambda's type, so
/// this one runs the lambda and shows the matcher a Replay.
inline auto MakePredicateFormatterFromMatcher(const decltype(polyrope::testing::Refuses(""))& matcher) {
  return [check = PredicateFormatterFromMatcher(matcher)](const char* code, const auto& call) {
    polyrope::testing::Replay replay;
    try {
      static_cast<void>(call());
    } catch (...) {
      replay.thrown = std::current_exception();
    }
    return check(code, replay);
  };
}

}  // namespace testing::internal
