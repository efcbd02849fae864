#pragma once

#include "base/require.h"

namespace polyrope::vlm::jinja {

/// The template uses what the evaluator does not know, or is past a limit. Any other Error is one that Jinja
/// would raise too, such as the template's own raise_exception.
class Unsupported : public Error {
 public:
  using Error::Error;
};

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> message, Args&&... args) {
  throw Unsupported(fmt::format(message, std::forward<Args>(args)...));
}

}  // namespace polyrope::vlm::jinja
