#pragma once

#include <array>
#include <optional>
#include <span>
#include <string>

#include "polyrope/vlm/chat.h"
#include "vlm/chat/jinja/template.h"
#include "vlm/chat/template_files.h"
#include "vlm/chat/turn.h"

namespace polyrope::vlm {

/// A checkpoint's chat template, with the variables that transformers gives it. Templates do not declare what
/// they expect, so it finds that out by rendering a few trial conversations.
class ChatTemplate {
 public:
  /// Takes the options' template, else the checkpoint's, else the family's.
  ChatTemplate(const TemplateFiles& files, const Architecture& architecture, const Tokenizer& tokenizer,
               const ChatOptions& options);

  /// The conversation up to where the answer begins, with a placeholder for each image and video.
  /// `variables` is a JSON object, or empty.
  jinja::Text render(std::span<const Turn> turns, std::string_view variables = {}) const;

  /// Whether the turn at `index` has text that makes no difference to the prompt.
  bool leaves_out(std::span<const Turn> turns, std::size_t index, std::string_view variables) const;

  /// The special token that the template puts after an answer.
  std::optional<TokenId> end_of_turn() const { return end_of_turn_; }
  /// Whether Tokenizer::opening() goes before this text.
  bool needs_opening(jinja::TextView rendered) const;
  const Placeholder& placeholder(Media::Kind kind) const { return placeholders_[kind]; }

 private:
  jinja::Dict variables_of(std::span<const Turn> turns, std::string_view variables) const;
  jinja::Value message_of(const Turn& turn) const;
  jinja::Value content_of(const Turn& turn) const;
  jinja::Text placeholder_text(const Media& media) const;
  /// Empty if the template refuses them.
  jinja::Text try_to_render(std::span<const Turn> turns, std::string_view variables,
                            const jinja::Limits& limits = {}) const;
  /// The same, but it throws if the evaluator cannot run the template, which a real conversation would find
  /// too.
  jinja::Text render_trial(std::span<const Turn> turns) const;
  void probe_content_forms();
  std::optional<TokenId> probe_end_of_turn(const Tokenizer& tokenizer) const;

  std::string name_;
  jinja::Template template_;
  jinja::Dict globals_;
  std::array<Placeholder, 2> placeholders_;
  bool has_processor_;
  bool raw_;

  /// Until they are probed, the content reaches the template as it was given.
  bool reads_strings_ = true;
  bool reads_lists_ = true;
  std::array<bool, 2> writes_placeholder_{true, true};
  std::optional<TokenId> end_of_turn_;
};

}  // namespace polyrope::vlm
