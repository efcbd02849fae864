#pragma once

#include "polyrope/context.h"
#include "polyrope/vlm/answer.h"

namespace polyrope::vlm {

/// How often AnswerOptions::cancelled is asked.
inline constexpr std::chrono::milliseconds kCancelInterval{200};

inline void throw_if(const std::function<bool()>& cancelled) {
  if (cancelled && cancelled()) throw Cancelled();
}

/// While it lives, work on the context is abandoned once `cancelled` says so.
class CancelScope {
 public:
  CancelScope(Context& cpu, const std::function<bool()>& cancelled) : cpu_(cpu) {
    throw_if(cancelled);
    if (cancelled) cpu.pause_every(kCancelInterval, [&cancelled] { throw_if(cancelled); });
  }
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope() { cpu_.pause_every({}, {}); }

 private:
  Context& cpu_;
};

}  // namespace polyrope::vlm
