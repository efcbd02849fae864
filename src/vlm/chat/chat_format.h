#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace polyrope::vlm {

/// The markup of a conversation. The default adds none.
struct ChatFormat {
  /// Text that only this format's templates contain.
  std::string_view signature;
  std::string_view opening;
  std::string_view system;
  std::string_view user;
  /// Between `user` and a turn that begins with text, or between `system` and its text.
  std::string_view before_text;
  std::string_view assistant;
  /// The token that ends a turn, and what follows it.
  std::string_view end_of_turn;
  std::string_view after_turn;
  /// Whether white space around a turn's text is dropped.
  bool trims = false;
  /// The system turn of a conversation that was given none.
  std::optional<std::string> default_system;
};

/// A checkpoint's Jinja chat template, from whichever of its files holds one.
std::optional<std::string> read_chat_template(const std::filesystem::path& folder);

/// The format that a template writes, with its default system turn; nothing if it is none of the known ones.
std::optional<ChatFormat> recognise_chat_format(std::string_view jinja);

}  // namespace polyrope::vlm
