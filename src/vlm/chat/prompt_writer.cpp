#include "vlm/chat/prompt_writer.h"

#include <algorithm>
#include <deque>

#include "base/require.h"

namespace polyrope::vlm {
namespace {

/// GLM-OCR does not mark its placeholders as special, so a message could spell them.
Tokenizer with_special_placeholders(Tokenizer tokenizer, const ChatTemplate& format) {
  for (const Media::Kind kind : {Media::kImage, Media::kVideo}) {
    if (const std::optional<TokenId> id = tokenizer.added_token(format.placeholder(kind).name))
      tokenizer = tokenizer.with_special(*id);
  }
  return tokenizer;
}

class PromptWriter {
 public:
  PromptWriter(std::span<const Media* const> media, const ChatTemplate& format, const Model& model)
      : format_(format),
        tokens_(with_special_placeholders(model.tokenizer(), format)),
        prompt_(model.convention()) {
    for (const Media* each : media) waiting_[each->kind].push_back(each);
  }

  void write_tokens(std::span<const TokenId> ids) { prompt_.add_tokens(ids); }
  void write_text(std::string_view text) { tokens_.text(text); }

  void write_markup(std::string_view markup) {
    for (std::size_t at = 0; at < markup.size();) {
      const std::size_t length = write_placeholder(markup, at);
      markup.remove_prefix(length);
      at = length > 0 ? 0 : at + 1;
    }
    tokens_.markup(markup);
  }

  Prompt finish() {
    for (const Media::Kind kind : {Media::kImage, Media::kVideo}) {
      require(waiting_[kind].empty(), "the chat template writes no {} for {} of the conversation's {}",
              format_.placeholder(kind).name, waiting_[kind].size(), kKindNames[kind]);
    }
    write_tokens(tokens_.take());
    return std::move(prompt_);
  }

 private:
  static constexpr const char* kKindNames[] = {"images", "videos"};

  /// If a placeholder stands at `at`, writes the markup up to it and then its media. Returns the bytes used.
  std::size_t write_placeholder(std::string_view markup, std::size_t at) {
    for (const Media::Kind kind : {Media::kImage, Media::kVideo}) {
      const Placeholder& placeholder = format_.placeholder(kind);
      std::deque<const Media*>& waiting = waiting_[kind];
      const bool whole = !waiting.empty() && waiting.front()->replaces_markers &&
                         markup.substr(at).starts_with(placeholder.with_markers);
      if (placeholder.name.empty() || (!whole && !markup.substr(at).starts_with(placeholder.name))) continue;
      require(!waiting.empty(), "the chat template writes {} more often than the conversation has {}",
              placeholder.name, kKindNames[kind]);
      tokens_.markup(markup.substr(0, at));
      write_media(*waiting.front());
      waiting.pop_front();
      return at + (whole ? placeholder.with_markers : placeholder.name).size();
    }
    return 0;
  }

  void write_media(const Media& media) {
    for (const auto& piece : media.pieces) {
      if (const auto* markup = std::get_if<std::string>(&piece)) {
        tokens_.markup(*markup);
      } else {
        write_tokens(tokens_.take());
        prompt_.append(std::get<Prompt>(piece));
      }
    }
  }

  const ChatTemplate& format_;
  TokenWriter tokens_;
  Prompt prompt_;
  std::deque<const Media*> waiting_[2];
};

}  // namespace

Prompt write_prompt(jinja::TextView rendered, std::span<const Media* const> media, const ChatTemplate& format,
                    const Model& model) {
  PromptWriter writer(media, format, model);
  if (format.needs_opening(rendered)) writer.write_tokens(model.tokenizer().opening());
  for (auto first = rendered.begin(), end = first; first != rendered.end(); first = end) {
    const bool is_text = jinja::is_untrusted(*first);
    end = std::find_if(first, rendered.end(), [&](char32_t c) { return jinja::is_untrusted(c) != is_text; });
    const std::string run = jinja::to_utf8({first, end});
    if (is_text) {
      writer.write_text(run);
    } else {
      writer.write_markup(run);
    }
  }
  return writer.finish();
}

}  // namespace polyrope::vlm
