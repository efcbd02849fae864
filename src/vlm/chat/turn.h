#pragma once

#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "polyrope/vlm/messages.h"
#include "vlm/chat/jinja/value.h"
#include "vlm/chat/media.h"

namespace polyrope::vlm {

/// Whether it is one of OpenAI's.
inline bool is_standard_role(std::string_view role) {
  return role == "system" || role == "developer" || role == "user" || role == "assistant" || role == "tool";
}

/// A message as a conversation keeps it, with its images and videos prepared.
struct Turn {
  /// How the content reaches the template.
  enum Form {
    kAbsent,
    kString,
    kList,
    kEither  ///< whichever the template reads
  };
  using Piece = std::variant<jinja::Text, std::shared_ptr<const Media>>;

  std::string role;
  Form form = kEither;
  std::vector<Piece> content;
  /// The message's other keys, for the template and as they were given.
  jinja::Dict fields;
  std::string fields_json;
};

/// A turn without content.
Turn empty_turn(std::string role, std::string fields_json);
Turn turn_of(const Message& message, const Model& model, const AnswerOptions& options, ContextRoom& room);

/// The model's own answer. A special token that it generated stays that token, unless it is a placeholder.
Turn turn_of_answer(std::span<const TokenId> ids, const Model& model);

/// In the order in which they appear.
std::vector<const Media*> media_in(std::span<const Turn> turns);

}  // namespace polyrope::vlm
