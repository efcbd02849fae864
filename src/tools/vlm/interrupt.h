#pragma once

#include <atomic>
#include <csignal>

namespace polyrope::cli {

/// While one of these lives, Ctrl-C is noted and does not end the program.
class InterruptGuard {
 public:
  InterruptGuard() : previous_(std::signal(SIGINT, [](int) { pressed_ = true; })) {}
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
  ~InterruptGuard() {
    std::signal(SIGINT, previous_);
    pressed_ = false;
  }

  static bool pressed() { return pressed_; }

 private:
  static inline std::atomic<bool> pressed_ = false;
  void (*previous_)(int);
};

}  // namespace polyrope::cli
