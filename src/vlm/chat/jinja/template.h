#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "vlm/chat/jinja/value.h"

namespace polyrope::vlm::jinja {

struct Statement;

/// A Jinja template, which renders as in transformers' apply_chat_template. It reads nothing but its
/// variables and the clock. It is immutable, and shareable between threads. Errors begin with the line.
class Template {
 public:
  /// The longest released chat templates have about 20 kB.
  static constexpr std::size_t kMaxBytes = std::size_t{1} << 20;

  explicit Template(std::string_view source);

  Text render(const Dict& variables, const Limits& limits = {}) const;

 private:
  std::shared_ptr<const std::vector<Statement>> body_;
};

}  // namespace polyrope::vlm::jinja
