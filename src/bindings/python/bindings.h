// What the files of the Python module share.
#pragma once

#include <nanobind/eigen/dense.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "polyrope/cache.h"

namespace polyrope::python {

namespace nb = nanobind;
using namespace nb::literals;

/// Lets go of the GIL for its lifetime. Once the interpreter is ending, Python unwinds a daemon thread that
/// asks for it back, which would abort the process. Such a thread sleeps here instead.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

using WithoutGil = nb::call_guard<ReleasedGil>;

/// Returns call(), which runs without the GIL.
template <class Call>
auto without_gil(const Call& call) {
  const ReleasedGil released;
  return call();
}

/// An object that is not thread-safe, behind a mutex for Python's threads. The mutex is only ever taken
/// and held without the GIL, so the two cannot deadlock.
template <class T>
struct Guarded {
  explicit Guarded(T value) : value(std::move(value)) {}

  /// Returns a copy of `call(value)`: a reference would outlive the lock.
  template <class Call>
  auto with(const Call& call) {
    const ReleasedGil released;
    const std::lock_guard lock(mutex);
    return call(value);
  }

  T value;
  std::mutex mutex;
};

/// Wraps a method of T into a function that calls it on a Guarded<T>, under the lock.
template <class T, class Result, class... Args>
auto locked(Result (T::*method)(Args...)) {
  return [method](Guarded<T>& self, Args... args) {
    return self.with([&](T& value) { return (value.*method)(args...); });
  };
}

template <class T, class Result>
auto locked(Result (T::*method)() const) {
  return [method](Guarded<T>& self) { return self.with([&](T& value) { return (value.*method)(); }); };
}

/// Sequence::shift() or KvCache::shift(), from a list of numbers.
template <class T>
void locked_shift(Guarded<T>& self, Index first, const std::vector<double>& by) {
  self.with([&](T& value) { value.shift(first, Eigen::RowVectorXd::Map(by.data(), std::ssize(by))); });
}

template <class T>
void locked_accept(Guarded<T>& self, const std::vector<Index>& parents, Index last) {
  self.with([&](T& value) { value.accept(parents, last); });
}
inline constexpr const char* kAcceptHelp =
    "Of the draft tree in the last slots, keeps the path to the node `last`, or nothing for -1.";

/// A new Python object around `value`.
template <class T>
std::shared_ptr<Guarded<T>> guard(T value) {
  return std::make_shared<Guarded<T>>(std::move(value));
}

/// A CacheLayer that keeps its cache alive.
struct HeldLayer {
  std::shared_ptr<Guarded<KvCache>> cache;
  Index index = 0;

  CacheLayer layer() const { return cache->value.layer(index); }
};

void bind_conventions(nb::module_& module);
void bind_segments(nb::module_& module);
void bind_sequence(nb::module_& module);
void bind_cache(nb::module_& module);
void bind_options(nb::module_& module);
void bind_context(nb::module_& module);
void bind_attention(nb::module_& module);
void bind_backward(nb::module_& module);

}  // namespace polyrope::python

/// A span of slots is a `range` with a step of 1.
template <>
struct nanobind::detail::type_caster<polyrope::Span> {
  NB_TYPE_CASTER(polyrope::Span, const_name("range"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    polyrope::Index step = 0;
    return PyRange_Check(source.ptr()) && try_cast(getattr(source, "start", none()), value.begin) &&
           try_cast(getattr(source, "stop", none()), value.end) &&
           try_cast(getattr(source, "step", none()), step) && step == 1;
  }

  static handle from_cpp(polyrope::Span span, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    return PyObject_CallFunction(reinterpret_cast<PyObject*>(&PyRange_Type), "nn", span.begin, span.end);
  }
};
