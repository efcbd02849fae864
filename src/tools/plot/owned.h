// What C++ needs to call GLib, cairo and librsvg.
#pragma once

#include <glib.h>

#include <memory>
#include <stdexcept>

namespace polyrope::cli {

template <auto kRelease>
struct Releaser {
  template <class T>
  void operator()(T* object) const {
    kRelease(object);
  }
};

template <class T, auto kRelease>
using Owned = std::unique_ptr<T, Releaser<kRelease>>;

/// Returns call(&error), or throws the error that it sets.
template <class Call>
auto checked(const Call& call) {
  GError* error = nullptr;
  const auto result = call(&error);
  if (error != nullptr) throw std::runtime_error(Owned<GError, g_error_free>(error)->message);
  return result;
}

}  // namespace polyrope::cli
