#include "bindings/python/vlm/calls.h"

#include <algorithm>
#include <chrono>
#include <opencv2/core/utility.hpp>
#include <thread>

#include "runtime/executors.h"

namespace polyrope::python {
namespace {

using Clock = std::chrono::steady_clock;

/// Taking the GIL from a busy thread costs 5 ms, so signals are not looked for more often.
constexpr std::chrono::milliseconds kSignalInterval{100};
/// A download that still gets data ends well within this.
constexpr std::chrono::milliseconds kDownloadPatience{250};

struct Process {
  /// The thread that is ending the interpreter, if any. The GIL guards the other fields.
  std::atomic<std::thread::id> ender;
  /// By Activity::Kind.
  int activities[3] = {};
  std::vector<LazyEngine*> engines;
  /// Set during a fork for which OpenCV's threads were stopped.
  std::optional<int> opencv_threads;
  bool forked = false;
  bool forked_at_work = false;

  bool is_busy() const { return std::ranges::any_of(activities, std::identity()); }
  void stop_engines() const { std::ranges::for_each(engines, &LazyEngine::stop); }
};

/// Never destroyed, since daemon threads may outlive it.
Process& process() {
  static auto* const one = new Process;
  return *one;
}

bool another_thread_is_ending() {
  const std::thread::id ender = process().ender;
  return ender != std::thread::id() && ender != std::this_thread::get_id();
}

/// No thread may be computing when the libraries' static objects are destroyed.
void before_exit() {
  if (forked_at_work()) return;
  process().ender = std::this_thread::get_id();
  const int* const count = process().activities;
  const Clock::time_point deadline = Clock::now() + kDownloadPatience;
  while (count[Activity::kCall] > 0 || (count[Activity::kDownload] > 0 && Clock::now() < deadline)) {
    without_gil([] { std::this_thread::sleep_for(std::chrono::milliseconds(5)); });
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }
  process().stop_engines();
}

/// A child gets oneTBB workers only if the parent's have stopped. They do once the engines' threads have
/// ended and all arenas are closed: OpenCV's, the core's, and this module's own.
void before_fork() {
  if (process().is_busy() || forked_at_work()) return;
  process().stop_engines();
  if (process().forked) return;  // it may have lost its workers, and would wait for them for ever
  // Another thread could be using OpenCV's arena.
  if (nb::cast<int>(nb::module_::import_("threading").attr("active_count")()) == 1) {
    process().opencv_threads = cv::getNumThreads();
    cv::setNumThreads(0);
  }
  stop_idle_threads();
}

void after_fork() {
  if (const std::optional<int> threads = std::exchange(process().opencv_threads, {}))
    cv::setNumThreads(*threads);
}

void in_child() {
  after_fork();
  process().forked = true;
  process().forked_at_work |=
      process().is_busy() || std::ranges::any_of(process().engines, &LazyEngine::is_started);
}

}  // namespace

bool Cancellation::is_set() const { return *flag_ || another_thread_is_ending(); }

void Cancellation::throw_if_set() const {
  if (is_set()) throw vlm::Cancelled();
}

std::function<bool()> Cancellation::watcher() const {
  return [*this, due = Clock::now() + kSignalInterval]() mutable {
    if (!is_set() && Clock::now() >= due) {
      const nb::gil_scoped_acquire gil;
      if (PyErr_CheckSignals() != 0) set();  // the error stays set, for throw_if_interrupted()
      due = Clock::now() + kSignalInterval;
    }
    return is_set();
  };
}

Activity::Activity(Kind kind) : kind_(kind) {
  require(!forked_at_work(),
          "this process was forked while a model was at work or a stream was open, so it cannot run models; "
          "fork at another time, or use multiprocessing's \"spawn\"");
  throw_if_interrupted();
  ++process().activities[kind];
}

Activity::~Activity() { --process().activities[kind_]; }

void throw_if_interrupted() {
  if (another_thread_is_ending()) PyErr_SetNone(PyExc_SystemExit);
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
}

bool forked_at_work() { return process().forked_at_work; }

LazyEngine::LazyEngine(vlm::Model model, vlm::EngineOptions options)
    : model(std::move(model)), options(std::move(options)) {
  process().engines.push_back(this);
}

LazyEngine::~LazyEngine() { std::erase(process().engines, this); }

std::shared_ptr<vlm::Engine> LazyEngine::get() {
  if (!engine_) engine_ = make_fork_safe<vlm::Engine>(model, options);
  return engine_;
}

void bind_calls(nb::module_& module) {
  nb::class_<Cancellation>(module, "Cancellation")
      .def(nb::init<>())
      .def("set", &Cancellation::set)
      .def("is_set", &Cancellation::is_set);
  module.def("require_usable", [] { const Activity activity(Activity::kCall); });

  nb::module_::import_("atexit").attr("register")(nb::cpp_function(&before_exit));
  nb::module_::import_("os").attr("register_at_fork")("before"_a = nb::cpp_function(&before_fork),
                                                      "after_in_parent"_a = nb::cpp_function(&after_fork),
                                                      "after_in_child"_a = nb::cpp_function(&in_child));
}

}  // namespace polyrope::python
