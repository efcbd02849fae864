#pragma once

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <cstdio>
#include <string_view>

#include "polyrope/vlm/answer.h"
#include "tools/server/http_error.h"

namespace polyrope::cli {

/// A line on standard error for each answer and each failure. It has counts and codes, and nothing that a
/// client or the model wrote.
struct RequestLog {
  bool quiet = false;

  void answered(const vlm::Answer& answer) const {
    print(fmt::format(
        "200: {} prompt tokens ({} cached), first token after {:.2f} s; {} tokens at {:.1f} a second\n",
        answer.prompt_ids.size(), answer.reused_tokens, answer.seconds_to_first_token, answer.ids.size(),
        answer.tokens_per_second));
  }

  void failed(const HttpError& error) const { print(fmt::format("{}: {}\n", error.status(), error.code())); }

 private:
  /// A pipe that is full or closed loses the line, and holds up no request.
  void print(const std::string& line) const {
    pollfd output{.fd = STDERR_FILENO, .events = POLLOUT};
    if (!quiet && poll(&output, 1, 0) > 0) std::fputs(line.c_str(), stderr);
  }
};

}  // namespace polyrope::cli
