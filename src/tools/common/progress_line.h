#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <string_view>

#include "polyrope/types.h"
#include "tools/common/terminal.h"

namespace polyrope::cli {

/// Shows progress on standard error: one line that a terminal redraws, or in a log each quarter of a step.
class ProgressLine {
 public:
  void operator()(std::string_view step, Index done, Index total) {
    const Index percent = 100 * done / total;
    const Index stage = terminal_ ? percent : percent / 25;
    if (stage == shown_ || (!terminal_ && stage == 0 && done > 0)) return;
    shown_ = done == total ? -1 : stage;
    if (!terminal_) return fmt::print(stderr, "{}: {}%\n", printable(step), percent);
    fmt::print(stderr, "\r\x1b[K{}", done == total ? "" : fmt::format("{}: {}%\r", printable(step), percent));
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  Index shown_ = -1;
};

}  // namespace polyrope::cli
