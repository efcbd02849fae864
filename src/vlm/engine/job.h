#pragma once

#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>

#include "vlm/chat/request.h"

namespace polyrope::vlm {

/// A request between the engine's thread, which works on it, and its caller's, which waits for it.
class Job {
 public:
  explicit Job(Request prepared) : request(std::move(prepared)) {}

  /// The engine's side: more text, and perhaps the last.
  void deliver(std::string_view text, bool ends) {
    const std::lock_guard lock(mutex_);
    unread_ += text;
    ended_ = ends;
    if (ends || !text.empty()) changed_.notify_one();
  }
  void fail(std::exception_ptr failure) {
    const std::lock_guard lock(mutex_);
    failure_ = std::move(failure);
    changed_.notify_one();
  }

  /// The caller's side: the text that has come, after waiting at most `patience` for any. Unset at the end.
  std::optional<std::string> collect(std::chrono::milliseconds patience) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, patience, [&] { return !unread_.empty() || ended_ || failure_; });
    if (unread_.empty() && failure_) std::rethrow_exception(failure_);
    if (unread_.empty() && ended_) return std::nullopt;
    return std::exchange(unread_, "");
  }

  /// The engine's alone until the end has been collected.
  Request request;
  /// Set by the caller, who wants no answer, or none beyond the next token.
  std::atomic<bool> abandoned = false;
  std::atomic<bool> cut_short = false;

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string unread_;
  bool ended_ = false;
  std::exception_ptr failure_;
};

}  // namespace polyrope::vlm
