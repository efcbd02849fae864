#include "vlm/chat/turn.h"

#include <algorithm>

#include "base/require.h"
#include "vlm/cancelling.h"
#include "vlm/chat/json_values.h"
#include "vlm/model_parts.h"

namespace polyrope::vlm {
namespace {

/// As transformers passes them on: without nulls, and with reasoning under the two names that templates read.
jinja::Dict template_fields(std::string_view json) {
  jinja::Dict fields = parse_json_object(json, "a message's fields");
  std::erase_if(fields, [](const auto& field) { return field.second.is(jinja::Value::kNone); });
  for (const char32_t* name : {U"reasoning_content", U"thinking", U"reasoning"}) {
    if (find_key(fields, name) == nullptr) continue;
    const jinja::Value reasoning = *find_key(fields, name);
    set_key(fields, U"reasoning_content", reasoning);
    if (find_key(fields, U"thinking") == nullptr) set_key(fields, U"thinking", reasoning);
    break;
  }
  return fields;
}

}  // namespace

Turn empty_turn(std::string role, std::string fields_json) {
  return {.role = std::move(role),
          .form = Turn::kAbsent,
          .fields = template_fields(fields_json),
          .fields_json = std::move(fields_json)};
}

Turn turn_of(const Message& message, const Model& model, const AnswerOptions& options, ContextRoom& room) {
  Turn turn = empty_turn(message.role, message.fields);
  const auto add_text = [&](std::string_view text) {
    if (message.role != "assistant") room.take(text, model.tokenizer());  // templates drop earlier reasoning
    turn.content.emplace_back(jinja::from_utf8(text, jinja::kUntrusted));
  };
  room.take(1);  // every template marks a turn somehow
  if (const auto* text = std::get_if<std::string>(&message.content)) {
    turn.form = Turn::kString;
    add_text(*text);
  } else if (const auto* parts = std::get_if<std::vector<Part>>(&message.content)) {
    turn.form = Turn::kList;
    for (const Part& part : *parts) {
      if (const auto* words = std::get_if<std::string>(&part)) {
        add_text(*words);
      } else {
        throw_if(options.cancelled);
        const auto media = std::make_shared<const Media>(prepare_media(model, part, options, room));
        turn.content.emplace_back(media);
        if (!media->description.empty()) add_text("The text on the screen:\n" + media->description + "\n\n");
      }
    }
  }
  return turn;
}

Turn turn_of_answer(std::span<const TokenId> ids, const Model& model) {
  const Tokenizer& tokenizer = model.tokenizer();
  const Architecture& architecture = Model::Parts::of(model).architecture;
  const auto is_markup = [&](TokenId id) {
    const bool is_placeholder = architecture.family.has_vision() &&
                                (id == architecture.image_token || id == architecture.video_token);
    return !is_placeholder && tokenizer.added_token(tokenizer.bytes_of(id)) == id;
  };
  DecodeStream stream(tokenizer);
  jinja::Text text;
  for (auto first = ids.begin(), end = first; first != ids.end(); first = end) {
    const bool trusted = is_markup(*first);
    end = trusted ? first + 1 : std::find_if(first, ids.end(), is_markup);
    const std::string piece = stream.push({first, end});
    text += jinja::from_utf8(piece + stream.finish(), trusted ? 0 : jinja::kUntrusted);
  }
  return {.role = "assistant", .content = {std::move(text)}};
}

std::vector<const Media*> media_in(std::span<const Turn> turns) {
  std::vector<const Media*> all;
  for (const Turn& turn : turns) {
    for (const Turn::Piece& piece : turn.content) {
      if (const auto* media = std::get_if<std::shared_ptr<const Media>>(&piece)) all.push_back(media->get());
    }
  }
  return all;
}

}  // namespace polyrope::vlm
