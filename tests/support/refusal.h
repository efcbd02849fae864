#pragma once

#include <gmock/gmock.h>

#include <string>

#include "polyrope/error.h"

namespace polyrope::testing {

/// Matches a function that throws Error with `cause` in its message: EXPECT_THAT([&] { ... }, Refuses("x")).
inline auto Refuses(const std::string& cause) {
  return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(cause));
}

}  // namespace polyrope::testing
