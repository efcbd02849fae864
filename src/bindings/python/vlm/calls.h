// Long calls into a model, and how they meet Ctrl-C, the interpreter's exit and a fork.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "base/require.h"
#include "bindings/python/bindings.h"
#include "polyrope/vlm/engine.h"

namespace polyrope::python {

/// A flag that any thread may set to stop a call. Copies share it.
class Cancellation {
 public:
  void set() const { *flag_ = true; }
  /// Also true once another thread is ending the interpreter.
  bool is_set() const;
  void throw_if_set() const;
  /// For AnswerOptions::cancelled. It also runs Python's signal handlers, and sets the flag if one raises.
  std::function<bool()> watcher() const;

 private:
  std::shared_ptr<std::atomic<bool>> flag_ = std::make_shared<std::atomic<bool>>(false);
};

/// Counts as work in progress for its lifetime. It is made and destroyed with the GIL.
class Activity {
 public:
  /// The interpreter's exit waits for calls, briefly for downloads, which may be stalled, and not for
  /// requests, which only their engine works on.
  enum Kind { kCall, kDownload, kRequest };

  /// Throws if this process or thread may begin no work.
  explicit Activity(Kind kind);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

 private:
  Kind kind_;
};

/// Throws what a signal handler raised, or SystemExit, which ends a daemon thread quietly, if another thread
/// is ending the interpreter.
void throw_if_interrupted();

/// Returns work(), which runs without the GIL.
template <class Work>
auto at_work(const Work& work, Activity::Kind kind = Activity::kCall) {
  const Activity activity(kind);
  try {
    auto result = without_gil(work);
    throw_if_interrupted();
    return result;
  } catch (const Error&) {
    throw_if_interrupted();
    throw;
  }
}

/// True in the child of a fork that came while a model was at work. Any lock may be held there, by a thread
/// that was not copied.
bool forked_at_work();

/// Owns an object whose destructor takes locks or joins threads, and leaks it if forked_at_work().
template <class T, class... Args>
std::shared_ptr<T> make_fork_safe(Args&&... args) {
  return {new T(std::forward<Args>(args)...), [](T* object) {
            if (!forked_at_work()) delete object;
          }};
}

/// An engine that starts on its first use, and again after a fork has stopped it. It is used with the GIL.
class LazyEngine {
 public:
  LazyEngine(vlm::Model model, vlm::EngineOptions options);
  LazyEngine(const LazyEngine&) = delete;
  LazyEngine& operator=(const LazyEngine&) = delete;
  ~LazyEngine();

  std::shared_ptr<vlm::Engine> get();
  bool is_started() const { return engine_ != nullptr; }
  void stop() { engine_.reset(); }

  const vlm::Model model;
  const vlm::EngineOptions options;

 private:
  std::shared_ptr<vlm::Engine> engine_;
};

/// Binds Cancellation, and registers the hooks for a fork and for the exit.
void bind_calls(nb::module_& module);

}  // namespace polyrope::python
