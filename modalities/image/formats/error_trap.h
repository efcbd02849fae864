#pragma once

#include <csetjmp>
#include <string>
#include <string_view>

#include "base/require.h"

namespace polyrope::image_formats {

/// Turns an error of libjpeg or libpng into an Error. They report it to a callback that must not return, and
/// an exception must not pass through C code, so the callback jumps back to here.
class ErrorTrap {
 public:
  explicit ErrorTrap(std::string_view format) : format_(format) {}

  /// A jump runs no destructors, so `calls` must hold no object that has one while it calls the library.
  template <class Calls>
  void run(const Calls& calls) {
    // NOLINTNEXTLINE(cert-err52-cpp)
    if (setjmp(jump_) != 0) fail("cannot decode the {} image: {}", format_, cause_);
    calls();
  }

  /// For the library's callback, during run().
  [[noreturn]] void raise(const char* cause) {
    cause_ = cause;
    std::longjmp(jump_, 1);  // NOLINT(cert-err52-cpp)
  }

 private:
  std::string_view format_;
  std::string cause_;
  std::jmp_buf jump_{};
};

}  // namespace polyrope::image_formats
