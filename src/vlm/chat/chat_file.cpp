// The chat file: its version, what a session file holds, and then each turn with its media.
#include <algorithm>

#include "base/require.h"
#include "polyrope/atomic_file.h"
#include "vlm/chat/conversation.h"
#include "vlm/chat/layout_file.h"
#include "vlm/prompt_file.h"
#include "vlm/session_file.h"

namespace polyrope::vlm {
namespace {

constexpr std::string_view kChatSignature = "POLYROPE CHAT";
constexpr Index kChatVersion = 1;

/// Its counts and warnings went into the first answer about it, and are left out.
void write_media(SealedWriter& out, const Media& media, const PromptFile::Stored& stored) {
  out.integer(media.kind);
  out.flag(media.replaces_markers);
  write_size(out, media.original_size);
  write_size(out, media.resized_size);
  out.text(media.description);
  if (out.flag(media.layout.has_value())) write_layout(out, *media.layout);
  out.integer(std::ssize(media.pieces));
  for (const auto& piece : media.pieces) {
    const auto* markup = std::get_if<std::string>(&piece);
    out.flag(markup != nullptr) ? out.text(*markup) : PromptFile::write(out, std::get<Prompt>(piece), stored);
  }
}

Media read_media(SealedReader& in, const Convention& convention, const PromptFile::Stored& stored) {
  Media media{.kind = static_cast<Media::Kind>(in.integer("a kind of media", Media::kImage, Media::kVideo)),
              .replaces_markers = in.flag(),
              .original_size = read_size(in),
              .resized_size = read_size(in)};
  media.description = in.text("a description's length");
  if (in.flag()) media.layout = read_layout(in);
  for (Index left = in.count("the number of pieces", 1); left > 0; --left) {
    if (in.flag()) {
      media.pieces.emplace_back(in.text("the markup's length"));
    } else {
      media.pieces.emplace_back(PromptFile::read(in, convention, stored));
    }
  }
  return media;
}

void write_turn(SealedWriter& out, const Turn& turn, const PromptFile::Stored& stored) {
  out.text(turn.role);
  out.text(turn.fields_json);
  out.integer(turn.form);
  out.integer(std::ssize(turn.content));
  for (const Turn::Piece& piece : turn.content) {
    const auto* text = std::get_if<jinja::Text>(&piece);
    // Each character keeps its mark of whether it may form a special token.
    out.flag(text != nullptr) ? out.list(std::span(*text))
                              : write_media(out, *std::get<std::shared_ptr<const Media>>(piece), stored);
  }
}

Turn read_turn(SealedReader& in, const Convention& convention, const PromptFile::Stored& stored) {
  std::string role = in.text("a role's length");
  Turn turn = empty_turn(std::move(role), in.text("the fields' length"));
  turn.form = static_cast<Turn::Form>(in.integer("a turn's form", Turn::kAbsent, Turn::kEither));
  for (Index left = in.count("the number of parts", 1); left > 0; --left) {
    if (in.flag()) {
      const std::vector<char32_t> text = in.list<char32_t>();
      turn.content.emplace_back(jinja::Text(text.begin(), text.end()));
    } else {
      turn.content.emplace_back(std::make_shared<const Media>(read_media(in, convention, stored)));
    }
  }
  return turn;
}

bool is_system_turn(const Turn& turn, const std::string& text) {
  const auto* own = turn.content.size() == 1 ? std::get_if<jinja::Text>(turn.content.data()) : nullptr;
  return turn.role == "system" && own != nullptr && jinja::to_utf8(*own) == text;
}

}  // namespace

void Chat::save(const std::filesystem::path& file) const {
  require(!conversation_->turns.empty(), "the conversation has no answer yet, so there is nothing to save");
  write_atomically(file, [&](std::ostream& stream) {
    SealedWriter out(stream, kChatSignature);
    out.integer(kChatVersion);
    write_session(out, session_);
    const PromptFile::Stored stored = PromptFile::images_of(session_.prompt());
    out.integer(std::ssize(conversation_->turns));
    for (const Turn& turn : conversation_->turns) write_turn(out, turn, stored);
    out.seal();
  });
}

Chat Chat::load(const std::filesystem::path& file, const Model& model, ChatOptions options) {
  Chat chat(model, std::move(options));
  Conversation& conversation = *chat.conversation_;
  try {
    SealedReader in(file, kChatSignature, "a polyrope conversation");
    in.version(kChatVersion);
    read_session(in, chat.session_);
    const PromptFile::Stored stored = PromptFile::images_of(chat.session_.prompt());
    for (Index left = in.integer("the number of turns", 1, in.bytes_left()); left > 0; --left)
      conversation.turns.push_back(read_turn(in, model.convention(), stored));
    in.require_end();
    require(
        !conversation.options.system || is_system_turn(conversation.turns[0], *conversation.options.system),
        "it began with another system turn; give the same one, or none");
  } catch (const Error& error) {
    fail("cannot load the conversation {}: {}", file.string(), error.what());
  }
  return chat;
}

}  // namespace polyrope::vlm
