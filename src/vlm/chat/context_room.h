#pragma once

#include <optional>
#include <string_view>

#include "polyrope/tokenizer.h"

namespace polyrope::vlm {

/// Counts the parts of a prompt before they are prepared, so that one far past a limit is refused quickly.
/// Each call may throw PromptTooLong.
class ContextRoom {
 public:
  explicit ContextRoom(std::optional<Index> limit = {}) : limit_(limit) {}

  void take(Index tokens);
  /// Takes no more than the text will have as a part of a prompt.
  void take(std::string_view text, const Tokenizer& tokenizer);

 private:
  std::optional<Index> limit_;
  Index taken_ = 0;
};

}  // namespace polyrope::vlm
